//! nvcc's command line, in the terms of hipcc's.

use std::{ffi::OsString, fs, io, iter};

/// The release of CUDA whose API the headers follow, in the form that build tools look for.
pub(super) const VERSION: &str = concat!(
    "nvcc of hip-rt ",
    env!("CARGO_PKG_VERSION"),
    ", which builds CUDA programs for an emulated device\n",
    "Cuda compilation tools, release 12.8, V12.8.0"
);

/// Marks all sources as CUDA, whatever their names.
const MARK: &str = "__CUDACC__";

/// What the preprocessor gets for a CUDA source, and not for the other sources of the command.
pub(super) const FOR_CUDA: &[&str] = &[
    "-D__CUDACC__=1",
    "-D__CUDACC_VER_MAJOR__=12",
    "-D__CUDACC_VER_MINOR__=8",
    "-D__CUDACC_VER_BUILD__=0",
    "-include",
    "cuda_runtime.h",
];

/// `__CUDA_ARCH__` where no option names an architecture.
const DEFAULT_ARCHITECTURE: u32 = 75;

/// The compute capability that the emulated device reports.
const DEVICE_ARCHITECTURE: u32 = 90;

/// How many options files one command may read, which ends a file that names itself.
const MAX_FILES: usize = 256;

#[derive(Clone, Copy)]
enum Meaning {
    /// Stands for these options of g++, which may be none.
    Flag(&'static [&'static str]),
    /// Has a value, and is about code for GPUs or about nvcc's own stages.
    Ignored,
    /// Has a value, which is joined to this option of g++.
    Joined(&'static str),
    /// Has a list of options, which each follow these.
    List(&'static [&'static str]),
    Output,
    Architecture,
    Language,
    OptionsFile,
    DefaultStream,
    Archive,
    DeviceLink,
    DeviceCode,
}

use Meaning::*;

/// The names of each option that g++ would not understand. All others are passed on.
const OPTIONS: &[(&str, Meaning)] = &[
    ("--compile -dc --device-c -dw --device-w", Flag(&["-c"])),
    ("--debug -lineinfo --generate-line-info", Flag(&["-g"])),
    ("-G --device-debug", Flag(&["-g", "-O0"])),
    ("--shared", Flag(&["-shared"])),
    // The driver's stand-in is in a folder of its own, and its functions are in our library.
    ("-lcuda", Flag(&[])),
    ("--disable-warnings", Flag(&["-w"])),
    (
        "-m64 -use_fast_math --use_fast_math -extended-lambda --extended-lambda \
         -expt-extended-lambda --expt-extended-lambda -expt-relaxed-constexpr \
         --expt-relaxed-constexpr -forward-unknown-to-host-compiler -forward-unknown-to-host-linker \
         --forward-unknown-to-host-compiler --forward-unknown-to-host-linker -ewp -dlto -keep --keep \
         -Wno-deprecated-gpu-targets --Wno-deprecated-gpu-targets -res-usage --resource-usage \
         -allow-unsupported-compiler --allow-unsupported-compiler -src-in-ptx --source-in-ptx \
         -restrict --restrict -extra-device-vectorization --extra-device-vectorization",
        Flag(&[]),
    ),
    (
        "-ccbin --compiler-bindir -t --threads -code --gpu-code -maxrregcount --maxrregcount -rdc \
         --relocatable-device-code -ftz --ftz -fmad --fmad -prec-div --prec-div -prec-sqrt \
         --prec-sqrt -cudart --cudart -cudadevrt --cudadevrt -Xptxas --ptxas-options -Xnvlink \
         --nvlink-options -Xfatbin -Xcudafe -diag-suppress --diag-suppress -Werror --Werror \
         -keep-dir --keep-dir -split-compile --split-compile --machine -target-dir",
        Ignored,
    ),
    ("-std --std", Joined("-std=")),
    ("-o --output-file", Output),
    ("--include-path", Joined("-I")),
    ("-isystem --system-include", Joined("-isystem")),
    ("--pre-include", Joined("-include")),
    ("--define-macro", Joined("-D")),
    ("--undefine-macro", Joined("-U")),
    ("--library", Joined("-l")),
    ("--library-path", Joined("-L")),
    ("--optimize", Joined("-O")),
    ("-Xcompiler --compiler-options", List(&[])),
    ("-Xlinker --linker-options", List(&["-Xlinker"])),
    ("-arch --gpu-architecture -gencode --generate-code", Architecture),
    ("-x --x", Language),
    ("-optf --options-file", OptionsFile),
    ("-default-stream --default-stream", DefaultStream),
    ("-lib --lib", Archive),
    ("-dlink --device-link", DeviceLink),
    ("-ptx --ptx -cubin --cubin -fatbin --fatbin -optix-ir --optix-ir", DeviceCode),
];

fn refuse<T>(why: String) -> io::Result<T> {
    Err(io::Error::other(why))
}

/// Splits at spaces and commas, except those that are quoted or escaped.
fn split(list: &str) -> io::Result<Vec<OsString>> {
    let (mut quoted, mut escaped) = (false, false);
    let separate = |next| {
        let plain = !std::mem::replace(&mut escaped, false);
        escaped = plain && next == '\\';
        quoted ^= plain && next == '"';
        if plain && !quoted && next == ',' { ' ' } else { next }
    };
    words(&list.chars().map(separate).collect::<String>())
}

fn words(text: &str) -> io::Result<Vec<OsString>> {
    match shlex::split(text) {
        Some(words) => Ok(words.into_iter().map(Into::into).collect()),
        None => refuse(format!("a quote is not closed in `{text}`")),
    }
}

/// The newest architecture in a value such as `sm_80` or `arch=compute_90a,code=sm_90a`.
fn architecture(value: &str) -> Option<u32> {
    if matches!(value, "native" | "all" | "all-major") {
        return Some(DEVICE_ARCHITECTURE);
    }
    value.split(|letter: char| !letter.is_ascii_digit()).filter_map(|at| at.parse().ok()).max()
}

/// Whether a stage of g++ with these arguments is to preprocess a CUDA source.
pub(super) fn preprocesses_cuda(arguments: &[OsString]) -> bool {
    let shows_cuda = |at: &OsString| at == MARK || at.as_encoded_bytes().ends_with(b".cu");
    arguments.iter().any(|argument| argument == "-E") && arguments.iter().any(shows_cuda)
}

/// What a command line asks for.
pub(super) enum Job {
    /// With these arguments of hipcc's.
    Compile(Vec<OsString>),
    Archive {
        output: OsString,
        objects: Vec<OsString>,
    },
}

pub(super) fn translate(mut arguments: Vec<OsString>) -> io::Result<Job> {
    let (mut translated, mut newest, mut output) = (Vec::<OsString>::new(), None, None);
    let (mut files, mut links_device_code, mut makes_archive) = (0, false, false);
    arguments.reverse();
    while let Some(argument) = arguments.pop() {
        let text = argument.to_string_lossy();
        let (name, joined) = text.split_once('=').map_or((&*text, None), |at| (at.0, Some(at.1)));
        let known = OPTIONS.iter().find(|(names, _)| names.split(' ').any(|known| known == name));
        let Some(&(_, meaning)) = known else {
            translated.push(argument);
            continue;
        };
        let mut value = || {
            let next = || arguments.pop().map(|next| next.to_string_lossy().into_owned());
            joined
                .map(String::from)
                .or_else(next)
                .map_or_else(|| refuse(format!("{name} needs a value")), Ok)
        };
        match meaning {
            Flag(options) => translated.extend(options.iter().map(Into::into)),
            Ignored => drop(value()?),
            Joined(option) => translated.push(format!("{option}{}", value()?).into()),
            List(before) => {
                for option in split(&value()?)? {
                    translated.extend(before.iter().map(Into::into).chain(iter::once(option)));
                }
            }
            Architecture => newest = newest.max(architecture(&value()?)),
            Output => output = Some(OsString::from(value()?)),
            Archive => makes_archive = true,
            // It holds for all sources, wherever it stands.
            Language => {
                let language = value()?;
                translated.extend((language == "cu").then(|| format!("-D{MARK}").into()));
                translated.insert(0, format!("-x{language}").into());
            }
            OptionsFile => {
                let path = value()?;
                files += 1;
                if files > MAX_FILES {
                    return refuse(format!("{path}: there are over {MAX_FILES} options files"));
                }
                let text =
                    fs::read_to_string(&path).or_else(|why| refuse(format!("{path}: {why}")))?;
                arguments.extend(words(&text)?.into_iter().rev());
            }
            DefaultStream if value()? == "per-thread" => {
                return refuse(
                    "the per-thread stream cannot be the default: pass cudaStreamPerThread".into(),
                );
            }
            DefaultStream => {}
            DeviceLink => links_device_code = true,
            DeviceCode => {
                return refuse(format!(
                    "{name} asks for a GPU's code, and kernels here are host code"
                ));
            }
        }
    }
    if makes_archive {
        let ends_in = |name: &OsString, end: &str| name.to_string_lossy().ends_with(end);
        if translated
            .iter()
            .any(|name| [".cu", ".cpp", ".cc", ".c"].iter().any(|end| ends_in(name, end)))
        {
            return refuse("-lib takes object files: compile the sources with -c first".into());
        }
        translated.retain(|name| ends_in(name, ".o"));
        return Ok(Job::Archive { output: output.unwrap_or("a.a".into()), objects: translated });
    }
    if links_device_code {
        // The host's linker joins the kernels later, so the object that is asked for is empty.
        let start = ["-c", "-xc", "/dev/null", "-o"].map(OsString::from).into_iter();
        return Ok(Job::Compile(start.chain([output.unwrap_or("a_dlink.o".into())]).collect()));
    }
    translated.extend(output.into_iter().flat_map(|name| ["-o".into(), name]));
    let architecture = newest.unwrap_or(DEFAULT_ARCHITECTURE);
    translated.push(format!("-D__HIP_RT_CUDA_ARCH__={architecture}0").into());
    Ok(Job::Compile(translated))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translated(line: &str) -> Result<String, String> {
        let arguments = match translate(words(line).unwrap()).map_err(|why| why.to_string())? {
            Job::Compile(arguments) => arguments,
            Job::Archive { output, objects } => [vec!["ar".into(), output], objects].concat(),
        };
        Ok(arguments.join(" | ".as_ref()).to_string_lossy().replace("-D__HIP_RT_CUDA_ARCH__", "A"))
    }

    #[test]
    fn values_follow_a_space_or_an_equals_sign() {
        let line = "-ccbin g++ --threads=0 --std c++17 -gencode arch=compute_90a,code=sm_90a \
                    -arch=sm_80 -DA=b,c -dc a.cu";
        assert_eq!(translated(line).unwrap(), "-std=c++17 | -DA=b,c | -c | a.cu | A=900");
        assert_eq!(translated("a.cpp -x cu").unwrap(), "-xcu | a.cpp | -D__CUDACC__ | A=750");
    }

    #[test]
    fn lists_split_at_commas_that_are_not_quoted() {
        let line = r#"-Xcompiler '-g,"-Wl,-s" -DA=b\,c' -Xlinker=-rpath,/x"#;
        let options = "-g | -Wl,-s | -DA=b,c | -Xlinker | -rpath | -Xlinker | /x | A=750";
        assert_eq!(translated(line).unwrap(), options);
    }

    #[test]
    fn an_archive_holds_the_objects() {
        assert_eq!(translated("-lib -O2 -o x.a a.o b.o").unwrap(), "ar | x.a | a.o | b.o");
    }

    #[test]
    fn what_cannot_be_done_is_named() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let endless = format!("-optf {}", file.path().display());
        fs::write(&file, &endless).unwrap();
        for (line, cause) in [
            ("-ptx a.cu", "host code"),
            ("-lib a.cu", "-c first"),
            ("a.cu -arch", "-arch needs a value"),
            ("--default-stream per-thread", "cudaStreamPerThread"),
            ("-Xcompiler '\"-g'", "not closed"),
            (&endless, "over 256 options files"),
        ] {
            assert!(translated(line).unwrap_err().contains(cause), "{line}");
        }
    }
}
