//! As much of a client of PyTorch's `TCPStore` as it takes to pass on one value. `torchrun` runs the server.
//!
//! A request is its number and then its arguments. Strings follow their lengths, and numbers are in the host's order.

use std::io::{self, Read, Write};
use std::net::TcpStream;

const VALIDATE: u8 = 0;
const SET: u8 = 1;
const GET: u8 = 3;
const CHECK: u8 = 5;
const MAGIC: u32 = 0x3c85_f7ce;
const READY: u8 = 0;

pub(super) struct Store(TcpStream);

fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u64).to_ne_bytes(), bytes].concat()
}

impl Store {
    pub(super) fn new(connection: TcpStream) -> io::Result<Self> {
        let mut store = Self(connection);
        store.request(VALIDATE, &[&MAGIC.to_ne_bytes()]).and(Ok(store))
    }

    pub(super) fn set(&mut self, key: &str, value: &[u8]) -> io::Result<()> {
        self.request(SET, &[&string(key.as_bytes()), &string(value)])
    }

    /// The value, which must have `N` bytes, if it has been set.
    pub(super) fn get<const N: usize>(&mut self, key: &str) -> io::Result<Option<[u8; N]>> {
        let key = string(key.as_bytes());
        self.request(CHECK, &[&1_u64.to_ne_bytes(), &key])?;
        if self.read()? != [READY] {
            return Ok(None);
        }
        self.request(GET, &[&key])?;
        match u64::from_ne_bytes(self.read()?) == N as u64 {
            true => self.read().map(Some),
            false => Err(io::Error::other("the store's answer makes no sense")),
        }
    }

    fn request(&mut self, number: u8, arguments: &[&[u8]]) -> io::Result<()> {
        self.0.write_all(&[&[number], &arguments.concat()[..]].concat())
    }

    fn read<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).and(Ok(bytes))
    }
}
