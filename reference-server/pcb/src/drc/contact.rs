//! Where copper touches copper.

/// The bits for the ends of a track.
pub(super) const START: u8 = 1;
pub(super) const END: u8 = 2;

/// Two pieces of copper that touch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contact {
    pub objects: [u32; 2],
    /// For each that is a track, which of its ends the other holds.
    pub(super) ends: [u8; 2],
    /// The thermal spokes between a pad and a fill, counted until they are enough.
    pub(super) spokes: u8,
}
