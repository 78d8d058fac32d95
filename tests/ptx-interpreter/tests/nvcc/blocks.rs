//! Kernels whose threads work together.

use crate::{launch, launch_sharing};

fn random_words(count: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(2);
    (0..count).map(|_| random.u32(..).into()).collect()
}

#[test]
fn scan_through_dynamic_shared_memory_matches_rust() {
    let words = random_words(3 * 100);
    let results = launch_sharing("scan", [3, 1, 1], [100, 1, 1], 800, &[&words], &[]);
    for (words, results) in words.chunks(100).zip(results.chunks(100)) {
        assert_eq!(results, Vec::from_iter((1..=100).rev().map(|len| words[..len].iter().sum::<u64>())));
    }
}

#[test]
fn shared_atomics_lose_no_update_and_keep_subnormals() {
    let neutral = [u64::MAX, 0, 0, u64::MAX, 1 << 63];
    let totals = launch("more_atomics", [3, 1, 1], [70, 1, 1], &[&[&neutral[..], &[0], &neutral].concat()], &[]);
    let hashes = || (1..=210_u64).map(|id| id.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let expected = [
        hashes().fold(u64::MAX, |all, hash| all & (hash | 0xFF00)),
        255 << 30,
        hashes().fold(0, |sum, hash| sum ^ hash),
        hashes().min().unwrap(),
        hashes().max_by_key(|&hash| hash as i64).unwrap(),
        // The high half has the same sum in global memory, where it is flushed.
        210,
    ];
    assert_eq!(totals[..6], expected);
}

#[test]
fn votes_and_shuffles_match_rust() {
    let words = random_words(8 * 96);
    let results = launch("collectives", [8, 1, 1], [96, 1, 1], &[&words, &vec![0; 12 * words.len()]], &[]);
    for (id, results) in results.chunks(12).enumerate() {
        let (block, warp, lane, a) = (&words[id / 96 * 96..][..96], &words[id / 32 * 32..][..32], id % 32, words[id]);
        let ballot = |bits: u64| warp.iter().rfold(0, |lanes, word| lanes << 1 | u64::from(word & bits == bits));
        let (in_block, in_warp) = (block.iter().any(|a| a % 128 == 0), warp.iter().any(|a| a % 32 == 0));
        let votes = [
            in_block.into(),
            (!in_block).into(),
            block.iter().map(|a| a & 1).sum(),
            in_warp.into(),
            (!in_warp).into(),
            ballot(1),
        ];
        let (up, down) = (if lane % 16 < 3 { lane } else { lane - 3 }, if lane < 27 { lane + 5 } else { lane });
        let shuffles = [(a >> 8) as usize % 32, lane / 8 * 8 + 3, up, down, lane ^ 6].map(|source| warp[source]);
        let among_odd = if a & 1 == 1 { ballot(3) } else { 7 };
        assert_eq!(results, [&votes[..], &shuffles, &[among_odd]].concat(), "thread {id}");
    }
}
