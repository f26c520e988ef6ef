//! How many trips a loop can make, from the ranges of what its exit test compares.

use super::Range;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};

/// A test of an induction variable against a loop-invariant bound.
#[derive(Clone, Copy, Debug)]
pub struct ExitTest {
    /// What is tested in the first trip.
    pub first: Range,
    /// What each trip adds to that.
    pub step: Range,
    /// The loop goes on while the variable compares so with the bound.
    pub condition: IntCC,
    pub bound: Range,
    /// `bound - first`, which may be known better than either.
    pub gap: Range,
}

impl ExitTest {
    /// A test of which everything is known.
    pub fn constant(bits: u32, first: i32, step: i32, condition: IntCC, bound: i32) -> Self {
        let [first, step, bound, gap] = [first, step, bound, bound.wrapping_sub(first)]
            .map(|number| Range::exactly(bits, number as u32));
        Self { first, step, condition, bound, gap }
    }

    /// If the test fails once the variable has moved far enough: 1 if the bound itself passes, or 0.
    pub fn inclusive(condition: IntCC, rising: bool) -> Option<i64> {
        match if rising { condition } else { condition.swap_args() }.unsigned() {
            IntCC::UnsignedLessThan => Some(0),
            IntCC::UnsignedLessThanOrEqual => Some(1),
            _ => None,
        }
    }

    /// The most times that the test passes before it fails. For constants, it is exact.
    pub fn most_passes(&self) -> Option<i64> {
        let Self { first, step, condition, bound, gap } = *self;
        // From here on, count as if upwards.
        let (rising, (least, most)) = (step.signed().0 > 0, step.signed());
        let (shortest, longest, gap) =
            if rising { (least, most, gap) } else { (-most, -least, gap.negate()) };
        if shortest <= 0 {
            return None;
        }
        if condition == IntCC::NotEqual {
            let lands = gap.constant().is_some_and(|gap| i64::from(gap) % shortest == 0)
                || shortest.count_ones() == 1 && gap.trailing_zeros() >= shortest.trailing_zeros();
            return (lands && shortest == longest).then(|| gap.most() / shortest);
        }
        let inclusive = Self::inclusive(condition, rising)?;
        let upwards = |range: Range| match range.bounds(condition != condition.unsigned()) {
            (least, most) if rising => (least, most),
            (least, most) => (-most, -least),
        };
        let (start, end) = (upwards(first).0, upwards(bound).1 + inclusive);
        let passes = |distance: i64| (distance.max(0) + shortest - 1) / shortest;
        // A value that passed the test must not wrap around with its next step, and pass again.
        let last = match first.constant().and(step.constant()) {
            Some(_) => start + passes(end - start) * shortest,
            None => end - 1 + longest,
        };
        let wraps = last > upwards(Range::full(first.bits())).1;
        (!wraps).then(|| passes((end - start).min(gap.most() + inclusive)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_loop_of_bytes_makes_more_trips_than_its_count() {
        let (mut rng, mut counted) = (fastrand::Rng::with_seed(1), 0);
        let exactly = |byte: u8| Range::exactly(8, byte.into());
        for _ in 0..20_000 {
            let (first, bound) = (rng.u8(..), rng.u8(..));
            let step = (rng.i8(..) >> rng.u32(..8)) as u8;
            let condition = IntCC::all()[rng.usize(..IntCC::all().len())];
            let is_constant = rng.bool();
            let [first_range, step_range, bound_range, gap] =
                [first, step, bound, bound.wrapping_sub(first)].map(|byte| {
                    let other = byte.wrapping_add_signed(rng.i8(..) >> rng.u32(..8));
                    exactly(byte).join(exactly(if is_constant || rng.bool() {
                        byte
                    } else {
                        other
                    }))
                });
            let test = ExitTest {
                first: first_range,
                step: step_range,
                condition,
                bound: bound_range,
                gap,
            };
            let Some(most) = test.most_passes() else { continue };
            let tested = |trip: &u32| exactly(first.wrapping_add(step.wrapping_mul(*trip as u8)));
            let passes = (0..300).take_while(|it| tested(it).always(condition, exactly(bound)));
            let passes = passes.count() as i64;
            assert!(passes <= most && (passes == most || !is_constant), "{test:?}: {passes}");
            counted += 1;
        }
        assert!(counted > 4000, "only {counted} loops had a count");
    }
}
