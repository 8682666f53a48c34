//! The opcodes of pickle protocols 0 to 5, under the names that Python's `pickletools` gives them.

macro_rules! opcodes {
    ($($name:ident = $code:literal),* $(,)?) => {
        $(pub(in crate::io::pt) const $name: u8 = $code;)*
    };
}

opcodes! {
    // The stream, the stack and the memo.
    PROTO = 0x80, FRAME = 0x95, STOP = b'.',
    MARK = b'(', POP = b'0', POP_MARK = b'1', DUP = b'2',
    PUT = b'p', BINPUT = b'q', LONG_BINPUT = b'r', MEMOIZE = 0x94,
    GET = b'g', BINGET = b'h', LONG_BINGET = b'j',

    // Numbers.
    NONE = b'N', NEWTRUE = 0x88, NEWFALSE = 0x89,
    INT = b'I', BININT = b'J', BININT1 = b'K', BININT2 = b'M',
    LONG = b'L', LONG1 = 0x8a, LONG4 = 0x8b,
    FLOAT = b'F', BINFLOAT = b'G',

    // Text and bytes.
    UNICODE = b'V', SHORT_BINUNICODE = 0x8c, BINUNICODE = b'X', BINUNICODE8 = 0x8d,
    SHORT_BINSTRING = b'U', BINSTRING = b'T',
    SHORT_BINBYTES = b'C', BINBYTES = b'B', BINBYTES8 = 0x8e, BYTEARRAY8 = 0x96,

    // Containers.
    EMPTY_TUPLE = b')', TUPLE1 = 0x85, TUPLE2 = 0x86, TUPLE3 = 0x87, TUPLE = b't',
    EMPTY_LIST = b']', LIST = b'l', APPEND = b'a', APPENDS = b'e',
    EMPTY_DICT = b'}', DICT = b'd', SETITEM = b's', SETITEMS = b'u',
    EMPTY_SET = 0x8f, FROZENSET = 0x91, ADDITEMS = 0x90,

    // Objects.
    GLOBAL = b'c', STACK_GLOBAL = 0x93,
    REDUCE = b'R', OBJ = b'o', NEWOBJ = 0x81, NEWOBJ_EX = 0x92, BUILD = b'b',
    PERSID = b'P', BINPERSID = b'Q',

    // What is not read: Python 2's text forms, and references to things outside the file.
    STRING = b'S', INST = b'i',
    EXT1 = 0x82, EXT2 = 0x83, EXT4 = 0x84, NEXT_BUFFER = 0x97, READONLY_BUFFER = 0x98,
}
