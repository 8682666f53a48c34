//! The derive macro of aten-nn, which exports and documents it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, Fields, LitStr, Result, parse_quote};

/// Implements `Module` and `Visit` for a struct or an enum, from its fields.
#[proc_macro_derive(Module, attributes(module))]
pub fn derive_module(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).and_then(expand).unwrap_or_else(Error::into_compile_error).into()
}

/// What the attributes of a field say.
#[derive(Default)]
struct Settings {
    skip: bool,
    buffer: bool,
    transient: bool,
    name: Option<String>,
}

impl Settings {
    fn of(field: &Field) -> Result<Self> {
        let mut settings = Self::default();
        for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("module"))
        {
            attribute.parse_nested_meta(|item| {
                match item.path.require_ident()?.to_string().as_str() {
                    "skip" => settings.skip = true,
                    "buffer" => settings.buffer = true,
                    "transient" => settings.transient = true,
                    "flatten" => settings.name = Some(String::new()),
                    "rename" => settings.name = Some(item.value()?.parse::<LitStr>()?.value()),
                    _ => {
                        return Err(
                            item.error("expected skip, buffer, transient, flatten or rename")
                        );
                    }
                }
                Ok(())
            })?;
        }
        Ok(settings)
    }
}

fn expand(mut input: DeriveInput) -> Result<TokenStream> {
    let arms = match &input.data {
        Data::Struct(data) => vec![arms(&quote!(Self), &data.fields)?],
        Data::Enum(data) => {
            let variants = data.variants.iter().map(|variant| (&variant.ident, &variant.fields));
            variants
                .map(|(name, fields)| arms(&quote!(Self::#name), fields))
                .collect::<Result<_>>()?
        }
        Data::Union(_) => return Err(Error::new(input.span(), "a union cannot be a module")),
    };
    let (reading, changing): (Vec<_>, Vec<_>) = arms.into_iter().unzip();
    for parameter in input.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::aten_nn::Visit));
    }
    let (name, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        impl #generics ::aten_nn::Visit for #name #arguments #bounds {
            fn visit(&self, walk: &mut ::aten_nn::Walk) {
                match self { #(#reading)* }
            }

            fn visit_mut(&mut self, walk: &mut ::aten_nn::WalkMut<'_>) {
                match self { #(#changing)* }
            }
        }

        impl #generics ::aten_nn::Module for #name #arguments #bounds {}
    })
}

/// The arms of `visit` and of `visit_mut` for a struct or a variant.
fn arms(path: &TokenStream, fields: &Fields) -> Result<(TokenStream, TokenStream)> {
    let (mut bindings, mut reading, mut changing) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
        let Settings { skip, buffer, transient, name } = Settings::of(field)?;
        if skip {
            continue;
        }
        let name = name.unwrap_or_else(|| match &field.ident {
            Some(name) => name.unraw().to_string(),
            // A wrapper has the names of what it wraps.
            None if fields.len() == 1 => String::new(),
            None => index.to_string(),
        });
        let method = match (buffer, transient) {
            (_, true) => quote!(transient),
            (true, _) => quote!(buffer),
            _ => quote!(field),
        };
        // A field of the wrong type is then what the compiler points at.
        let value = format_ident!("field_{index}", span = field.ty.span());
        let walk = quote!(walk);
        bindings.push(quote!(#member: #value));
        reading.push(quote_spanned!(field.ty.span()=> #walk.#method(#name, #value);));
        changing.push(quote_spanned!(field.ty.span()=> #walk.field(#value);));
    }
    let arm = |body: Vec<_>| quote!(#path { #(#bindings,)* .. } => { #(#body)* });
    Ok((arm(reading), arm(changing)))
}
