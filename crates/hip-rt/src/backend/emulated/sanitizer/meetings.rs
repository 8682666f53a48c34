//! What the meetings of parts of a block have put in order since all its threads last met.

use std::ops::Range;

/// The threads that hold a meeting.
pub(in super::super) enum Party {
    /// The `first` thread of a warp, and a bit for each lane. `whole` means all that still run.
    Lanes {
        first: usize,
        lanes: u64,
        whole: bool,
    },
    /// A tile of several warps.
    Tile(Range<usize>),
    Block,
}

/// Some threads: `mask` for each of some words of 64.
#[derive(Clone, PartialEq)]
struct Group {
    words: Range<usize>,
    mask: u64,
}

/// Each meeting with its time.
#[derive(Default)]
pub(super) struct Meetings(Vec<(u32, Group)>);

impl Meetings {
    pub(super) fn add(&mut self, time: u32, party: &Party) {
        let group = match *party {
            Party::Lanes { first, lanes, .. } => {
                Group { words: first / 64..first / 64 + 1, mask: lanes << (first % 64) }
            }
            Party::Tile(ref tile) => {
                Group { words: tile.start / 64..tile.end.div_ceil(64), mask: u64::MAX }
            }
            Party::Block => return self.0.clear(),
        };
        match self.0.last_mut() {
            Some((last, same)) if *same == group => *last = time,
            _ => self.0.push((time, group)),
        }
    }

    /// Whether a chain of meetings leads from what one thread did at `time` to another.
    pub(super) fn lead(&self, from: usize, time: u32, to: usize) -> bool {
        let mut reached = [0_u64; 16];
        reached[from / 64] = 1 << (from % 64);
        let later = &self.0[self.0.partition_point(|&(held, _)| held <= time)..];
        later.iter().any(|(_, Group { words, mask })| {
            let words = &mut reached[words.clone()];
            if words.iter().any(|word| word & mask != 0) {
                words.iter_mut().for_each(|word| *word |= mask);
            }
            reached[to / 64] >> (to % 64) & 1 != 0
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_passes_through_a_third_thread_but_not_backwards() {
        let mut meetings = Meetings::default();
        meetings.add(2, &Party::Lanes { first: 32, lanes: 0b011, whole: false });
        meetings.add(3, &Party::Lanes { first: 32, lanes: 0b110, whole: false });
        assert!(meetings.lead(32, 1, 34));
        assert!(!meetings.lead(34, 1, 32));
        assert!(!meetings.lead(32, 2, 33));
        assert!(!meetings.lead(0, 1, 1));
        meetings.add(4, &Party::Tile(0..128));
        assert!(meetings.lead(34, 1, 127) && !meetings.lead(34, 1, 128));
    }
}
