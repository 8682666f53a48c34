//! The one thread that calls MPI.
//!
//! Note [A thread for MPI]
//!
//! MPI has no timeouts, and a collective cannot be cancelled. So other threads only send orders here and wait
//! for the replies, which they can stop doing. An order brings copies of its tensors' bytes, and those of one that
//! never finishes are never freed, since a peer may yet write to them. The thread also keeps the requests
//! moving while the program computes, and needs no more of MPI than `MPI_THREAD_FUNNELED`.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{mem, process, ptr};

use aten::Result;

use super::abi::{Api, Family, Handle, THREAD_FUNNELED, THREAD_MULTIPLE, UNDEFINED};
use super::requests::{Buffer, Load};
use crate::base::{ensure, failure, pause, spawn, timed_out};
use crate::engine::Seat;

type Reply<T> = Sender<Result<T>>;

/// Communicators go by their numbers, and `MPI_COMM_WORLD` has 0.
pub(super) enum Order {
    /// Gives the number of the new communicator, in which ranks with one `color` are ordered by `key`.
    Split {
        parent: usize,
        color: Option<usize>,
        key: usize,
        reply: Reply<Option<usize>>,
    },
    /// Gives the output.
    Run(usize, Load, Reply<Buffer>),
    Free(usize),
    Finish(Reply<()>),
}

/// The process's way to the thread.
pub(super) struct Server {
    orders: Sender<Order>,
    pub(super) world: Seat,
    timeout: Duration,
    /// A forked child has no such thread.
    process: u32,
    /// Whether a request may be left that will never finish.
    is_broken: AtomicBool,
}

static SERVER: OnceLock<Result<Server>> = OnceLock::new();

impl Server {
    /// Starts MPI, unless that has been done.
    pub(super) fn get(family: Family, timeout: Duration) -> Result<&'static Self> {
        SERVER.get_or_init(|| Self::start(family, timeout)).as_ref().map_err(Clone::clone)
    }

    fn start(family: Family, timeout: Duration) -> Result<Self> {
        let (library, (orders, inbox), (reply, started)) =
            (family.load()?, mpsc::channel(), mpsc::channel());
        spawn("c10d MPI", move || {
            let served = match family {
                Family::OpenMpi => {
                    Api::<*mut c_void>::bind(library).and_then(|api| serve(api, &reply, &inbox))
                }
                Family::Mpich => {
                    Api::<c_int>::bind(library).and_then(|api| serve(api, &reply, &inbox))
                }
            };
            served.map_err(|error| reply.send(Err(error))).ok();
        })?;
        let world = receive(&started, timeout, "the other ranks to start MPI")?;
        finish_at_exit();
        Ok(Self { orders, world, timeout, process: process::id(), is_broken: false.into() })
    }

    /// Sends an order, and waits for its reply.
    pub(super) fn ask<T>(
        &self,
        order: impl FnOnce(Reply<T>) -> Order,
        timeout: Duration,
        awaited: &str,
    ) -> Result<T> {
        ensure!(
            self.process == process::id(),
            Distributed,
            "a forked process cannot use its parent's group"
        );
        let (reply, answer) = mpsc::channel();
        self.tell(order(reply));
        receive(&answer, timeout, awaited).inspect_err(|_| self.is_broken.store(true, Relaxed))
    }

    pub(super) fn tell(&self, order: Order) {
        // If the thread has ended, so has the channel of the reply.
        _ = self.orders.send(order);
    }
}

fn receive<T>(answer: &Receiver<Result<T>>, timeout: Duration, awaited: &str) -> Result<T> {
    answer.recv_timeout(timeout).map_err(|why| match why {
        RecvTimeoutError::Timeout => timed_out(timeout, awaited),
        RecvTimeoutError::Disconnected => failure("MPI has ended"),
    })?
}

/// `MPI_Finalize` waits for all the ranks. A process that has failed leaves it out, so that the launcher ends the
/// others at once. Only glibc tells a handler the status.
fn finish_at_exit() {
    extern "C" fn finish(status: c_int, _: *mut c_void) {
        let server = SERVER.get().and_then(|server| server.as_ref().ok());
        if let Some(server) = server.filter(|server| status == 0 && !server.is_broken.load(Relaxed))
        {
            _ = server.ask(Order::Finish, server.timeout, "the other ranks to end");
        }
    }
    cfg_select! {
        target_env = "gnu" => {
            unsafe extern "C" {
                safe fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
            }
            on_exit(finish, ptr::null_mut());
        }
        _ => {
            unsafe extern "C" {
                safe fn atexit(handler: extern "C" fn()) -> c_int;
            }
            extern "C" fn succeed() {
                finish(0, ptr::null_mut());
            }
            atexit(succeed);
        }
    }
}

struct State<H> {
    api: Api<H>,
    comms: Vec<H>,
    /// The transfers in progress, each with its unfinished requests.
    active: Vec<(Vec<H>, Load, Reply<Buffer>)>,
    /// Whether it falls to us to end MPI.
    has_started_it: bool,
}

fn serve<H: Handle>(api: Api<H>, started: &Reply<Seat>, inbox: &Receiver<Order>) -> Result<()> {
    let (state, world) = State::start(api)?;
    // A request that is left over keeps its buffers.
    let (mut state, mut latest) = (mem::ManuallyDrop::new(state), Instant::now());
    _ = started.send(Ok(world));
    loop {
        let order = if state.active.is_empty() {
            inbox.recv().map_err(failure).map(Some)?
        } else {
            inbox.try_recv().ok()
        };
        latest = if order.is_some() { Instant::now() } else { latest };
        // Whoever waited for a reply may have given up.
        match order {
            Some(Order::Split { parent, color, key, reply }) => {
                _ = reply.send(state.split(parent, color, key))
            }
            Some(Order::Run(comm, load, reply)) => state.post(comm, load, reply),
            // SAFETY: it is live, and its number is not used again.
            Some(Order::Free(comm)) => _ = unsafe { (state.api.free)(&raw mut state.comms[comm]) },
            Some(Order::Finish(reply)) => {
                // SAFETY: MPI is not called again.
                let status = state.has_started_it.then(|| unsafe { (state.api.finalize)() });
                return reply
                    .send(status.map_or(Ok(()), |status| state.api.check(status)))
                    .map_err(failure);
            }
            None => pause(latest),
        }
        state.advance();
    }
}

impl<H: Handle> State<H> {
    fn start(api: Api<H>) -> Result<(Self, Seat)> {
        let (world, [mut was_started, mut level, mut rank, mut size]) = (api.world()?, [0; 4]);
        // SAFETY: the pointers are to integers, and MPI lets the program's arguments be null.
        unsafe {
            api.check((api.initialized)(&raw mut was_started))?;
            if was_started == 0 {
                api.check((api.init)(
                    ptr::null_mut(),
                    ptr::null_mut(),
                    THREAD_FUNNELED,
                    &raw mut level,
                ))?;
                ensure!(
                    level >= THREAD_FUNNELED,
                    Distributed,
                    "this MPI was built without threads"
                );
            } else {
                api.check((api.thread_level)(&raw mut level))?;
                let fix = "a program that starts MPI itself must ask for MPI_THREAD_MULTIPLE";
                ensure!(level == THREAD_MULTIPLE, Distributed, "{fix}");
            }
            api.check((api.rank)(world, &raw mut rank))?;
            api.check((api.size)(world, &raw mut size))?;
        }
        let state =
            Self { api, comms: vec![world], active: Vec::new(), has_started_it: was_started == 0 };
        Ok((state, Seat { rank: rank as usize, size: size as usize }))
    }

    fn split(&mut self, parent: usize, color: Option<usize>, key: usize) -> Result<Option<usize>> {
        let (api, mut comm) = (&self.api, H::UNSET);
        let number = color.map_or(UNDEFINED, |color| color as c_int);
        // SAFETY: the parent is live, and so is the new one if it has a colour.
        unsafe {
            api.check((api.split)(self.comms[parent], number, key as c_int, &raw mut comm))?;
            if color.is_none() {
                return Ok(None);
            }
            api.check((api.set_errhandler)(comm, api.errors_return()?))?;
        }
        self.comms.push(comm);
        Ok(Some(self.comms.len() - 1))
    }

    fn post(&mut self, comm: usize, mut load: Load, reply: Reply<Buffer>) {
        // SAFETY: the communicator is live, and the load is dropped only once its requests have finished.
        match unsafe { load.post(&self.api, self.comms[comm]) } {
            Ok(requests) => self.active.push((requests, load, reply)),
            Err(error) => abandon(load, &reply, error),
        }
    }

    /// Polls the requests, and answers for the transfers that have ended.
    fn advance(&mut self) {
        for (mut requests, load, reply) in mem::take(&mut self.active) {
            match self.test(&mut requests) {
                Ok(true) => _ = reply.send(Ok(load.output)),
                Ok(false) => self.active.push((requests, load, reply)),
                Err(error) => abandon(load, &reply, error),
            }
        }
    }

    /// Takes the finished requests from the end of the list, and says whether that was all.
    fn test(&self, requests: &mut Vec<H>) -> Result<bool> {
        while let Some(request) = requests.last_mut() {
            let mut is_done = 0;
            // SAFETY: the request is live.
            let status = unsafe { (self.api.test)(request, &raw mut is_done, H::STATUS_IGNORE) };
            self.api.check(status)?;
            if is_done == 0 {
                return Ok(false);
            }
            requests.pop();
        }
        Ok(true)
    }
}

fn abandon(load: Load, reply: &Reply<Buffer>, error: aten::Error) {
    mem::forget(load);
    _ = reply.send(Err(error));
}
