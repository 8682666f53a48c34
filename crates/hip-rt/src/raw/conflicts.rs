//! Ordering a command after the uses that it conflicts with. See Note [Happens-before].

use smallvec::SmallVec;

use super::State;
use crate::{
    base::{Id, Label},
    error::Result,
    memory::Access,
    order::{Party, Point, Use, race},
};

impl State {
    /// Makes the next command of `stream` come after every use that `accesses` conflict with, and
    /// says whether any of their memory has a stain.
    #[inline]
    pub(crate) fn order(
        &mut self,
        stream: Id,
        accesses: &[Access<'_>],
        label: Label,
    ) -> Result<bool> {
        if !self.captures.is_empty() {
            self.check_beside_captures(accesses, label)?;
        }
        self.order_implicitly(stream)?;
        let (mut missing, mut stained) = (SmallVec::new(), false);
        for access in accesses {
            let usage = access.span.memory().usage();
            usage.refuse_if_lent(access.writes, label)?;
            stained |= !usage.stains.is_empty();
            usage.for_conflicts(access.span.range(), access.writes, |earlier| {
                if self.is_after(stream, earlier.point) || self.protection.ignores(earlier.freed) {
                    return Ok(());
                }
                if self.protection.checking && !earlier.quiet && !usage.exempt {
                    let party = |label, writes, stream| Party {
                        label,
                        writes,
                        place: format!("on {}", self.stream_name(stream)),
                    };
                    let first = party(earlier.label, earlier.writes, earlier.point.stream);
                    return Err(race(&first, &party(label, access.writes, stream), earlier.freed));
                }
                missing.push(earlier.point);
                Ok(())
            })?;
        }
        if missing.is_empty() {
            return Ok(stained);
        }
        Point::keep_latest(&mut missing);
        for point in missing {
            self.automatic_waits += u64::from(self.wait_unless_after(
                stream,
                point,
                label.renamed("automatic wait"),
            )?);
        }
        Ok(stained)
    }

    /// Notes that the latest command of `stream` made `accesses`.
    #[inline]
    pub(crate) fn record(&self, stream: Id, accesses: &[Access<'_>], label: Label) {
        let point = self.tail(stream);
        for &Access { span, writes, .. } in accesses.iter().filter(|access| !access.span.is_empty())
        {
            let (start, end) = (span.range().start, span.range().end);
            let new = Use { point, start, end, writes, freed: false, quiet: false, label };
            span.memory().usage().record(new, |point| self.is_done(point));
        }
        if !self.captures.is_empty() {
            self.note_beside_captures(accesses, label);
        }
    }
}
