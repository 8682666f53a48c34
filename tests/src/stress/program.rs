//! Random programs, as plain data.
//!
//! Tensors live in numbered slots, in two groups. Views, graphs and a generator stay within a
//! group, so steps on different groups can be submitted at the same moment by different threads.

use fastrand::Rng;

pub(super) const GROUPS: usize = 2;
pub(super) const SLOTS: usize = 4;
pub(super) const STREAMS: usize = 4;
pub(super) const THREADS: usize = 3;

#[derive(Clone, Debug)]
pub(super) struct Program {
    pub(super) seed: u64,
    /// The number of elements of every tensor in a slot.
    pub(super) len: i64,
    /// Whether it makes its own waits and runs in checking mode.
    pub(super) by_hand: bool,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) thread: usize,
    /// Stream 0 is the default stream.
    pub(super) stream: usize,
    pub(super) group: usize,
    pub(super) memory: Memory,
    pub(super) action: Action,
}

/// What the allocator has during a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Memory {
    Plenty,
    CachedOnly,
    Exhausted,
}

/// What can also be captured. The numbers are slots.
#[derive(Clone, Copy, Debug)]
pub(super) enum Op {
    Full {
        to: usize,
        value: f32,
    },
    Rand {
        to: usize,
    },
    /// Two views of one new tensor: its halves, or its even and odd elements.
    Views {
        to: [usize; 2],
        interleaved: bool,
    },
    Add {
        to: usize,
        from: [usize; 2],
    },
    Subtract {
        to: usize,
        from: usize,
    },
    Copy {
        to: usize,
        from: usize,
    },
    Uniform {
        to: usize,
    },
    /// The gradient of a function of two tensors by the first. Both passes go partly on a new stream, and the
    /// backward pass runs on a new thread.
    Gradient {
        to: usize,
        from: [usize; 2],
    },
    Upload {
        to: usize,
        value: f32,
        pinned: bool,
    },
    Drop {
        slot: usize,
    },
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Op(Op),
    /// Adds a tensor of the other group in place.
    Import {
        to: usize,
        from: usize,
    },
    /// Reads a slot, now or through a copy that is collected at the end.
    Read {
        slot: usize,
        now: bool,
    },
    /// Captures ops, each on the capture's stream or on a fork, and then the sum of two slots.
    Capture {
        body: Vec<(Op, bool)>,
        output: [usize; 2],
    },
    Replay {
        to: usize,
    },
    DropGraph,
    Reseed(u64),
    /// Holds the stream up, so that whatever does not wait for it overtakes it.
    Stall,
    WaitFor {
        stream: usize,
    },
    ReplaceStream,
    EmptyCache,
    AllocateTooMuch,
    /// A race against another stream, which checking mode must report.
    Plant {
        slot: usize,
        other: usize,
        race: Race,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Race {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
    WriteAfterReplay,
    ReuseAfterDrop,
}

impl Program {
    pub(super) fn generate(seed: u64, gradients: bool) -> Self {
        let rng = &mut Rng::with_seed(seed);
        // Mostly small, since large ones are slow to emulate. The last two fill several segments.
        let len = match rng.u32(..40) {
            0 => 300_000,
            1 => 100_000,
            _ => rng.i64(1..2_000),
        };
        let by_hand = rng.u32(..3) == 0;
        let fills = (0..GROUPS * SLOTS).map(|at| (at / SLOTS, Some(at % SLOTS)));
        let rest: Vec<_> = (0..rng.usize(20..70)).map(|_| (rng.usize(..GROUPS), None)).collect();
        let step = |(group, fill): (usize, Option<usize>)| {
            let stream = rng.usize(..STREAMS);
            let action = match fill {
                Some(to) => Action::Op(Op::Rand { to }),
                None => Action::generate(rng, stream, by_hand, gradients),
            };
            let thread = if fill.is_some() { 0 } else { rng.usize(..THREADS) };
            let memory = match rng.u32(..24) {
                0 => Memory::Exhausted,
                1 => Memory::CachedOnly,
                _ => Memory::Plenty,
            };
            Step { thread, stream, group, memory, action }
        };
        Self { seed, len, by_hand, steps: fills.chain(rest).map(step).collect() }
    }
}

impl Action {
    fn generate(rng: &mut Rng, stream: usize, by_hand: bool, gradients: bool) -> Self {
        let [a, b] = [(); 2].map(|()| rng.usize(..SLOTS));
        let other = (stream + rng.usize(1..STREAMS)) % STREAMS;
        match rng.u32(..100) {
            0..5 => Self::Import { to: a, from: b },
            5..13 => Self::Read { slot: a, now: rng.u32(..4) == 0 },
            13..18 => {
                let body = (0..rng.usize(..8))
                    .map(|_| (Op::generate(rng, gradients), rng.bool()))
                    .collect();
                Self::Capture { body, output: [a, b] }
            }
            18..28 => Self::Replay { to: a },
            28 => Self::DropGraph,
            29 => Self::Reseed(rng.u64(..)),
            30..40 => Self::Stall,
            40..43 => Self::WaitFor { stream: other },
            43..45 => Self::ReplaceStream,
            45 if rng.bool() => Self::EmptyCache,
            45 => Self::AllocateTooMuch,
            46..52 if by_hand => {
                use Race::*;
                let races = [
                    ReadAfterWrite,
                    WriteAfterRead,
                    WriteAfterWrite,
                    WriteAfterReplay,
                    ReuseAfterDrop,
                ];
                Self::Plant { slot: a, other, race: races[rng.usize(..races.len())] }
            }
            _ => Self::Op(Op::generate(rng, gradients)),
        }
    }
}

impl Op {
    fn generate(rng: &mut Rng, gradients: bool) -> Self {
        let [to, a, b] = [(); 3].map(|()| rng.usize(..SLOTS));
        let value = f32::from(rng.i8(..));
        match rng.u32(..if gradients { 22 } else { 20 }) {
            0..2 => Self::Full { to, value },
            2..4 => Self::Rand { to },
            4..6 => Self::Views { to: [to, a], interleaved: rng.bool() },
            6..11 => Self::Add { to, from: [a, b] },
            11..14 => Self::Subtract { to, from: a },
            14..16 => Self::Copy { to, from: a },
            16 => Self::Uniform { to },
            17..19 => Self::Upload { to, value, pinned: rng.bool() },
            19 => Self::Drop { slot: to },
            _ => Self::Gradient { to, from: [a, b] },
        }
    }

    /// The slots whose tensors it uses, each with whether it writes.
    pub(super) fn uses(self) -> Vec<(usize, bool)> {
        match self {
            Self::Full { .. } | Self::Rand { .. } | Self::Views { .. } | Self::Drop { .. } => {
                vec![]
            }
            Self::Add { from: [a, b], .. } | Self::Gradient { from: [a, b], .. } => {
                vec![(a, false), (b, false)]
            }
            Self::Subtract { to, from } | Self::Copy { to, from } => {
                vec![(to, true), (from, false)]
            }
            Self::Uniform { to } | Self::Upload { to, .. } => vec![(to, true)],
        }
    }
}
