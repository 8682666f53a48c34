//! Letting a mutated archive past its checksums.

/// Sets each checksum in a ZIP directory to 0, which means that none was computed.
pub fn without_checksums(archive: &[u8]) -> Vec<u8> {
    let mut archive = archive.to_vec();
    for at in 0..archive.len().saturating_sub(20) {
        if let [b'P', b'K', 1, 2, ..] = archive[at..] {
            archive[at + 16..at + 20].fill(0);
        }
    }
    archive
}
