//! The server against a model, on seeded operations.

mod operations;

use mcprove_reference::Defect;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

fn first_fault(seeds: u64, defects: &[Defect]) -> Option<String> {
    (0..seeds).find_map(|seed| {
        let mut bytes = [0; 256];
        StdRng::seed_from_u64(seed).fill_bytes(&mut bytes);
        operations::check(&bytes, defects).err().map(|fault| format!("seed {seed}, {fault}"))
    })
}

#[test]
fn the_server_agrees_with_the_model() {
    assert_eq!(first_fault(40, &[]), None);
}

#[test]
fn the_model_notices_each_defect_that_needs_no_race() {
    use Defect::*;
    let identity = [InstancesMerged, ProposalsShared, UndoAnyonesChange, ActionIdsShared];
    let writes = [RepeatAppliesAgain, ConflictAppliesPayload, SpentIdReusable, DryRunWrites];
    for defect in identity.into_iter().chain(writes).chain([StaleApprovalApplies, StaleDeletionApplies]) {
        assert!(first_fault(200, &[defect]).is_some(), "{defect}");
    }
}
