//! Smaller groups.

use aten::{Result, Tensor};

use super::ProcessGroup;
use crate::base::{Site, call, ensure};
use crate::engine::{Admission, Seat};

impl ProcessGroup {
    /// Parts the ranks into one group for each `color`, in their present order, and gives this rank's. Every rank
    /// calls it.
    ///
    /// ```
    /// // Each two ranks share a model, and those that have the same half of it share gradients.
    /// let world = c10d::init(aten::Device::CPU)?;
    /// let (model, data) = (world.split(world.rank() / 2)?, world.split(world.rank() % 2)?);
    /// assert_eq!(data.rank() * 2 + model.rank(), world.rank());
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "new_subgroups", alias = "split_group")]
    pub fn split(&self, color: usize) -> Result<Self> {
        call("split", |site| {
            Ok(self.divide(site, Some((color, self.rank())))?.expect("it has a colour").0)
        })
    }

    /// The group of these ranks, in this order, or `None` on any other. Every rank calls it with the same list.
    #[track_caller]
    #[doc(alias = "new_group")]
    pub fn subgroup(&self, ranks: &[usize]) -> Result<Option<Self>> {
        call("subgroup", |site| {
            for (place, &rank) in ranks.iter().enumerate() {
                self.check_rank(rank)?;
                ensure!(
                    !ranks[..place].contains(&rank),
                    InvalidArgument,
                    "it has rank {rank} twice"
                );
            }
            let place = ranks.iter().position(|&rank| rank == self.rank());
            let Some((group, members)) = self.divide(site, place.map(|place| (0, place)))? else {
                return Ok(None);
            };
            ensure!(
                members == ranks,
                Distributed,
                "the ranks' lists differ: {members:?} came, and not {ranks:?}"
            );
            Ok(Some(group))
        })
    }

    /// The group of the ranks that wish for this colour, by their keys, with their old ranks.
    fn divide(
        &self,
        site: Site,
        wish: Option<(usize, usize)>,
    ) -> Result<Option<(Self, Vec<usize>)>> {
        let gather = |own: Tensor| {
            let all = aten::empty([self.size() as i64, own.numel()], own.dtype())?;
            self.all_gather_at(site, &own, &all).and(Ok(all))
        };
        let own = wish.map_or([0; 3], |(color, key)| [1, color as i64, key as i64]);
        let wishes = gather(Tensor::from_slice(&own, [3])?)?.to_vec::<i64>()?;
        let mut members = Vec::from_iter(
            (0..self.size()).filter(|rank| wish.is_some() && wishes[3 * rank..][..2] == own[..2]),
        );
        members.sort_by_key(|rank| wishes[3 * rank + 2]);
        let rank = members.iter().position(|&member| member == self.rank());
        let seat = rank.map(|rank| Seat { rank, size: members.len() });

        let mut engine = None;
        if let Some(parent) = &self.0.engine {
            let seat = seat.filter(|seat| seat.size > 1);
            let invitation = parent.invitation(seat.is_some_and(|seat| seat.rank == 0))?;
            let len = invitation.len();
            let all = gather(Tensor::from_vec(invitation, [len as i64])?)?.to_vec::<u8>()?;
            let admit = |seat| Admission {
                seat,
                leader: members[0],
                invitation: &all[members[0] * len..][..len],
            };
            engine = parent.split(seat.map(admit))?;
        }
        let Some(seat) = seat else { return Ok(None) };
        let mut group = Self::new(seat, self.device(), engine)?;
        group.set_checking(self.0.is_checking);
        Ok(Some((group, members)))
    }
}
