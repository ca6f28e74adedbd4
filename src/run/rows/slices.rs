//! How much time a row gets for one try.

use std::time::Duration;

/// Enough for an easy row of a small network.
const FIRST_SLICE: Duration = Duration::from_millis(250);
/// A try starts afresh, so each is much longer than all before it.
const GROWTH: u32 = 8;

/// For a row that has `had` so much. The pass has `rounds` tries to go in each lane, this one
/// included, and the run has the time that is `left`.
pub(super) fn slice(had: Duration, rounds: usize, left: Duration) -> Duration {
    let (wanted, share) = (FIRST_SLICE.max(had.saturating_mul(GROWTH)), left / rounds as u32);
    // With no room for a try after it that is twice as long, this is the last and takes the whole
    // share. A try that is hardly longer than one that failed would only fail again.
    if wanted.saturating_mul(3) <= share { wanted } else { share.max(had.saturating_mul(2)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(had: f64, rounds: usize, left: f64) -> f64 {
        let left = Duration::try_from_secs_f64(left).unwrap_or(Duration::MAX);
        slice(Duration::from_secs_f64(had), rounds, left).as_secs_f64()
    }

    #[test]
    fn slices_grow_until_they_are_a_fair_share() {
        assert_eq!([0.0, 0.25, 2.25].map(|had| seconds(had, 10, f64::INFINITY)), [0.25, 2.0, 18.0]);
        // Each of many rows gets its turn within a short limit.
        assert_eq!(seconds(0.0, 8, 1.0), 0.125);
        assert_eq!([seconds(0.25, 10, 60.0), seconds(0.25, 10, 50.0)], [2.0, 5.0]);
        // What a last pass leaves over goes to a few rows, since it would help none if spread.
        assert_eq!(seconds(5.0, 10, 20.0), 10.0);
    }
}
