//! Carrying NCCL's id from rank 0 to the others.
//!
//! Rank 0 listens, and each other rank connects, says who it is and gets the id. Where `torchrun` has the port,
//! rank 0 takes any other and leaves its number in `torchrun`'s store. A number that an earlier run has left
//! there only costs another try.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

use aten::Result;

use super::job::Address;
use super::store::Store;
use crate::base::{ensure, failure, timed_out};
use crate::engine::Seat;

const GREETING: &[u8; 8] = b"c10d-rs1";
const KEY: &str = "/c10d-rs/port";
const RETRY: Duration = Duration::from_millis(20);
/// How long one connection may take to be made, or to say its few bytes.
const PATIENCE: Duration = Duration::from_secs(5);

/// Gives rank 0's `value`.
pub(super) fn share<const N: usize>(
    address: &Address,
    seat: Seat,
    value: [u8; N],
    timeout: Duration,
) -> Result<[u8; N]> {
    let meeting = Meeting { address, seat, timeout, start: Instant::now() };
    if seat.rank == 0 { meeting.host(&value).and(Ok(value)) } else { meeting.visit() }
}

struct Meeting<'a> {
    address: &'a Address,
    seat: Seat,
    timeout: Duration,
    start: Instant,
}

impl Meeting<'_> {
    fn host(&self, value: &[u8]) -> Result<()> {
        let Address { host, port, is_store } = self.address;
        let own = if *is_store { 0 } else { *port };
        let listener = listen(host, own).map_err(|error| {
            failure(format_args!(
                "rank 0 cannot listen on port {own} ({error}): set MASTER_PORT to a free port"
            ))
        })?;
        let publish = || {
            let mut store = Store::new(self.connect(*port)?)?;
            store.set(KEY, &listener.local_addr()?.port().to_be_bytes()).and(Ok(store))
        };
        let _store = is_store.then(|| self.retry("torchrun", publish)).transpose()?;

        let mut missing = BTreeSet::from_iter(1..self.seat.size);
        while !missing.is_empty() {
            if self.start.elapsed() > self.timeout {
                let first = Vec::from_iter(missing.iter().take(16));
                let awaited = format_args!(
                    "{} of {} ranks to arrive at {host}:{port}, among them {first:?}",
                    missing.len(),
                    self.seat.size
                );
                return Err(timed_out(self.timeout, awaited));
            }
            // Whatever else connects is passed over.
            let Ok((mut guest, Seat { rank, size })) =
                listener.accept().and_then(|(guest, _)| self.greeted(guest))
            else {
                thread::sleep(RETRY);
                continue;
            };
            let ours = self.seat.size;
            ensure!(
                size == ours,
                Distributed,
                "rank {rank} was told of {size} ranks, and rank 0 of {ours}: give all one WORLD_SIZE, and each job its own MASTER_PORT"
            );
            ensure!(
                missing.contains(&rank),
                Distributed,
                "two processes have rank {rank}: give each its own RANK, and each job its own MASTER_PORT"
            );
            if guest.write_all(&[GREETING, value].concat()).is_ok() {
                missing.remove(&rank);
            }
        }
        Ok(())
    }

    fn greeted(&self, mut guest: TcpStream) -> io::Result<(TcpStream, Seat)> {
        guest.set_nonblocking(false)?;
        guest.set_read_timeout(Some(self.patience()))?;
        let numbers = read_after_greeting::<16>(&mut guest)?;
        let [rank, size] = [0, 1].map(|at| u64::from_be_bytes(numbers.as_chunks().0[at]) as usize);
        Ok((guest, Seat { rank, size }))
    }

    fn visit<const N: usize>(&self) -> Result<[u8; N]> {
        let (Address { port, is_store, .. }, mut store) = (self.address, None);
        self.retry("rank 0", || {
            let mut port = *port;
            if *is_store {
                let mut open = store.take().map_or_else(|| Store::new(self.connect(port)?), Ok)?;
                let published = open.get(KEY)?;
                store = Some(open);
                port = published
                    .map(u16::from_be_bytes)
                    .ok_or(io::Error::other("it has not started"))?;
            }
            let mut host = self.connect(port)?;
            let numbers =
                [self.seat.rank, self.seat.size].map(|number| (number as u64).to_be_bytes());
            host.write_all(&[GREETING, numbers.as_flattened()].concat())?;
            // Rank 0 may be busy with others, and would take a second greeting for a second process.
            host.set_read_timeout(Some(
                self.timeout.saturating_sub(self.start.elapsed()).max(RETRY),
            ))?;
            read_after_greeting(&mut host)
        })
    }

    fn retry<T>(&self, whom: &str, mut attempt: impl FnMut() -> io::Result<T>) -> Result<T> {
        let Address { host, port, .. } = self.address;
        loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(why) if self.start.elapsed() > self.timeout => {
                    return Err(timed_out(
                        self.timeout,
                        format_args!("{whom} to answer at {host}:{port} ({why})"),
                    ));
                }
                Err(_) => thread::sleep(RETRY.max(self.start.elapsed().min(PATIENCE) / 10)),
            }
        }
    }

    fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let mut last = Err(io::Error::other("the name has no address"));
        for address in (&*self.address.host, port).to_socket_addrs()? {
            last = last.or_else(|_| TcpStream::connect_timeout(&address, self.patience()));
        }
        last.and_then(|connection| {
            connection.set_read_timeout(Some(self.patience())).and(Ok(connection))
        })
    }

    fn patience(&self) -> Duration {
        PATIENCE.min(self.timeout)
    }
}

/// Listens on all interfaces, unless the job is plainly within one machine. A host's own name often leads to a
/// loopback address there and to another elsewhere.
fn listen(host: &str, port: u16) -> io::Result<TcpListener> {
    let listener =
        match host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
            true => TcpListener::bind((host, port)),
            false => TcpListener::bind(
                &[
                    (Ipv6Addr::UNSPECIFIED, port).into(),
                    SocketAddr::from((Ipv4Addr::UNSPECIFIED, port)),
                ][..],
            ),
        }?;
    listener.set_nonblocking(true).and(Ok(listener))
}

fn read_after_greeting<const N: usize>(connection: &mut TcpStream) -> io::Result<[u8; N]> {
    let (mut greeting, mut bytes) = ([0; GREETING.len()], [0; N]);
    connection.read_exact(&mut greeting)?;
    if greeting != *GREETING {
        return Err(io::Error::other("another program is listening there"));
    }
    connection.read_exact(&mut bytes).and(Ok(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free_port() -> Address {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Address { host: "127.0.0.1".into(), port, is_store: false }
    }

    /// What each of these ranks gets, where each offers its own number.
    fn meet(
        address: &Address,
        seats: &[(usize, usize)],
        seconds: f64,
    ) -> Vec<Result<[u8; 1], String>> {
        thread::scope(|scope| {
            let one = |&(rank, size): &(usize, usize)| {
                let timeout = Duration::from_secs_f64(seconds);
                scope.spawn(move || share(address, Seat { rank, size }, [rank as u8 + 7], timeout))
            };
            let threads = Vec::from_iter(seats.iter().map(one));
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap().map_err(|error| error.to_string()))
                .collect()
        })
    }

    #[test]
    fn all_get_the_value_of_rank_0_whatever_else_connects() {
        let address = free_port();
        thread::scope(|scope| {
            let host = scope.spawn(|| meet(&address, &[(0, 3)], 30.0));
            let mut stranger =
                std::iter::repeat_with(|| TcpStream::connect(("127.0.0.1", address.port)))
                    .flatten();
            stranger.next().unwrap().write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
            assert_eq!(meet(&address, &[(2, 3), (1, 3)], 30.0), [Ok([7]), Ok([7])]);
            assert_eq!(host.join().unwrap(), [Ok([7])]);
        });
    }

    #[test]
    fn a_job_that_does_not_add_up_is_named() {
        for (seats, message) in [
            (&[(0, 4), (2, 4)][..], "2 of 4 ranks to arrive"),
            (&[(1, 2)], "rank 0 to answer at 127.0.0.1"),
            (&[(0, 3), (1, 3), (1, 3)], "two processes have rank 1"),
            (&[(0, 2), (1, 3)], "rank 1 was told of 3 ranks, and rank 0 of 2"),
        ] {
            let error = meet(&free_port(), seats, 1.5).remove(0).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn a_port_that_is_taken_is_named() {
        let address = free_port();
        let _other = TcpListener::bind(("127.0.0.1", address.port)).unwrap();
        assert!(
            meet(&address, &[(0, 2)], 1.0)[0]
                .as_ref()
                .unwrap_err()
                .contains("set MASTER_PORT to a free port")
        );
    }
}
