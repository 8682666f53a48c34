//! The two binary interfaces of MPI: Open MPI's, whose handles are pointers, and MPICH's, whose handles are
//! numbers. Intel MPI, MVAPICH and Cray MPICH have the second.

use std::env;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr;

use aten::{Result, ScalarType};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use crate::base::failure;
use crate::engine::ReduceOp;

pub(super) const THREAD_FUNNELED: c_int = 1;
pub(super) const THREAD_MULTIPLE: c_int = 3;
pub(super) const UNDEFINED: c_int = -32766;

/// A family of libraries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    OpenMpi,
    Mpich,
}

impl Family {
    /// Loads the library that lies beside `mpiexec`, or else the one that the loader finds.
    pub(super) fn load(self) -> Result<&'static Library> {
        let (what, names) = match self {
            Self::OpenMpi => ("Open MPI 3 or later", &["libmpi.so.40"][..]),
            Self::Mpich => ("MPICH", &["libmpi.so.12", "libmpich.so.12"][..]),
        };
        let path = env::var_os("PATH").unwrap_or_default();
        let bin =
            env::split_paths(&path).find(|bin| bin.is_absolute() && bin.join("mpiexec").exists());
        let folders = bin.map(|bin| bin.join("../lib")).into_iter().chain([PathBuf::new()]);
        let mut files = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        // SAFETY: loading runs the initialisers of the user's MPI. Open MPI's plug-ins need its symbols global.
        let library = files
            .find_map(|file| unsafe { Library::open(Some(file), RTLD_NOW | RTLD_GLOBAL) }.ok());
        library.map(|library| &*Box::leak(library.into())).ok_or_else(|| {
            failure(format_args!(
                "the launcher asks for {what}, and {} cannot be loaded: install it, or add its folder to \
                 LD_LIBRARY_PATH",
                names.join(" or ")
            ))
        })
    }
}

/// # Safety
///
/// `T` is the symbol's type, as a pointer.
unsafe fn symbol<T: Copy>(library: &'static Library, name: &str) -> Result<T> {
    // SAFETY: the caller's promise, and the library is never unloaded.
    let found = unsafe { library.get::<T>(name.as_bytes()) };
    found.map(|found| *found).map_err(|_| failure(format_args!("the MPI library has no {name}")))
}

/// A communicator, a datatype, an operation or a request.
pub(super) trait Handle: Copy + 'static {
    /// What an argument holds before a call fills it.
    const UNSET: Self;
    const IN_PLACE: *const u8;
    const STATUS_IGNORE: *mut c_void;

    /// A predefined one, from its name in Open MPI and its number in MPICH.
    fn predefined(library: &'static Library, constant: (&str, c_int)) -> Result<Self>;
}

impl Handle for *mut c_void {
    const UNSET: Self = ptr::null_mut();
    const IN_PLACE: *const u8 = ptr::without_provenance(1);
    const STATUS_IGNORE: *mut c_void = ptr::null_mut();

    fn predefined(library: &'static Library, (name, _): (&str, c_int)) -> Result<Self> {
        // SAFETY: the handle is the symbol's address.
        unsafe { symbol(library, &format!("ompi_mpi_{name}")) }
    }
}

impl Handle for c_int {
    const UNSET: Self = 0;
    const IN_PLACE: *const u8 = ptr::without_provenance(usize::MAX);
    const STATUS_IGNORE: *mut c_void = ptr::without_provenance_mut(1);

    fn predefined(_: &'static Library, (_, number): (&str, c_int)) -> Result<Self> {
        Ok(number)
    }
}

/// The dtypes that are reduced as they are. Open MPI's vector code saturates narrower integers, and MPICH 4.0
/// compares unsigned ones as if they had a sign.
pub(super) const DTYPES: [(ScalarType, (&str, c_int)); 4] = [
    (ScalarType::Int, ("int32_t", 0x4c00_0439)),
    (ScalarType::Long, ("int64_t", 0x4c00_083a)),
    (ScalarType::Float, ("float", 0x4c00_040a)),
    (ScalarType::Double, ("double", 0x4c00_080b)),
];

macro_rules! functions {
    ($($field:ident = $name:ident($($type:ty),*);)+) => {
        pub(super) struct Api<H> {
            library: &'static Library,
            $(pub(super) $field: unsafe extern "C" fn($($type),*) -> c_int,)+
        }

        impl<H: Handle> Api<H> {
            /// `H` is the handle of the library's family.
            pub(super) fn bind(library: &'static Library) -> Result<Self> {
                // SAFETY: these are the types that the standard gives, from version 3.
                Ok(unsafe { Self { library, $($field: symbol(library, stringify!($name))?,)+ } })
            }
        }
    };
}

functions! {
    initialized = MPI_Initialized(*mut c_int);
    init = MPI_Init_thread(*mut c_int, *mut c_void, c_int, *mut c_int);
    thread_level = MPI_Query_thread(*mut c_int);
    finalize = MPI_Finalize();
    error_string = MPI_Error_string(c_int, *mut c_char, *mut c_int);
    set_errhandler = MPI_Comm_set_errhandler(H, H);
    rank = MPI_Comm_rank(H, *mut c_int);
    size = MPI_Comm_size(H, *mut c_int);
    split = MPI_Comm_split(H, c_int, c_int, *mut H);
    free = MPI_Comm_free(*mut H);
    test = MPI_Test(*mut H, *mut c_int, *mut c_void);
    all_reduce = MPI_Iallreduce(*const u8, *mut u8, c_int, H, H, H, *mut H);
    reduce = MPI_Ireduce(*const u8, *mut u8, c_int, H, H, c_int, H, *mut H);
    broadcast = MPI_Ibcast(*mut u8, c_int, H, c_int, H, *mut H);
    send = MPI_Isend(*const u8, c_int, H, c_int, c_int, H, *mut H);
    recv = MPI_Irecv(*mut u8, c_int, H, c_int, c_int, H, *mut H);
}

impl<H: Handle> Api<H> {
    pub(super) fn world(&self) -> Result<H> {
        H::predefined(self.library, ("comm_world", 0x4400_0000))
    }

    pub(super) fn errors_return(&self) -> Result<H> {
        H::predefined(self.library, ("errors_return", 0x5400_0001))
    }

    pub(super) fn byte(&self) -> Result<H> {
        H::predefined(self.library, ("byte", 0x4c00_010d))
    }

    /// The datatype and the operation of a reduction.
    pub(super) fn reduction(&self, dtype: ScalarType, op: ReduceOp) -> Result<[H; 2]> {
        let (_, dtype) =
            DTYPES.into_iter().find(|(known, _)| *known == dtype).expect("it was widened");
        let op = match op {
            ReduceOp::Max => ("op_max", 0x5800_0001),
            ReduceOp::Min => ("op_min", 0x5800_0002),
            ReduceOp::Sum | ReduceOp::Avg => ("op_sum", 0x5800_0003),
            ReduceOp::Product => ("op_prod", 0x5800_0004),
        };
        Ok([H::predefined(self.library, dtype)?, H::predefined(self.library, op)?])
    }

    pub(super) fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let (mut text, mut len) = ([0_u8; 1024], 0);
        // SAFETY: `MPI_MAX_ERROR_STRING` is at most 512.
        unsafe { (self.error_string)(status, text.as_mut_ptr().cast(), &raw mut len) };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        Err(failure(format_args!("MPI failed with \"{text}\"")))
    }
}
