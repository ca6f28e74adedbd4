//! Damaged copies of files, for testing their readers.

/// Every truncation of `file`, then `count` copies with a few bytes changed, added or removed.
pub(crate) fn copies(file: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(file.len() as u64);
    let mutated = move || {
        let mut copy = file.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..copy.len());
            let piece = &file[random.usize(..file.len())..];
            match random.u8(..6) {
                0 => copy[at] ^= 1 << random.u8(..8),
                1 => copy[at] = random.u8(..),
                2 => copy[at] = random.u8(..4),
                3 => copy[at] = piece[0],
                4 => drop(copy.remove(at)),
                _ => drop(copy.splice(at..at, piece.iter().copied().take(random.usize(..20)))),
            }
        }
        copy
    };
    let truncations = (0..file.len()).map(|length| file[..length].to_vec());
    truncations.chain(std::iter::repeat_with(mutated).take(count))
}
