//! Writing changes back.

use mcprove_pcb::board::{Edit, Layer, NetClass, Placement, Rules, Side};
use mcprove_pcb::geometry::mm;
use mcprove_pcb::kicad;

use crate::support::*;

#[test]
fn an_untouched_board_comes_back_byte_for_byte() {
    for version in VERSIONS {
        assert_eq!(kicad::write(&sampler(version)).board, sampler_text(version));
    }
    let project = std::fs::read_to_string(sampler_path(9).with_extension("kicad_pro")).unwrap();
    assert_eq!(kicad::write(&sampler(9)).project, project);
}

#[test]
fn a_net_that_is_given_by_name_among_codes_is_left_alone() {
    let text = sampler_text(9).replacen("(net 2) ", "(net \"UNLISTED\") ", 1);
    let board = kicad::read(&text, None).unwrap();
    assert!(board.nets().contains(&"UNLISTED".into()));
    assert_eq!(kicad::write(&board).board, text);
}

#[test]
fn only_the_edited_lines_change_and_they_are_in_the_files_dialect() {
    for (version, end) in
        [(5, r#""Bottom") (net 2))"#), (9, r#""B.Cu") (net 2))"#), (10, r#""B.Cu") (net "SIG"))"#)]
    {
        let mut board = sampler(version);
        let before = sampler_text(version);
        let first_track = board.tracks().next().unwrap().0;
        board.apply(Edit::Remove(first_track)).unwrap();
        board.add(track_on(Layer::BACK, (1.0, 2.0), (3.0, 4.5), "SIG")).unwrap();
        let added = format!("  (segment (start 1 2) (end 3 4.5) (width 0.2) (layer {end}");
        let mut expected: Vec<&str> = before.lines().filter(|line| !line.contains("(start 8 9)")).collect();
        expected.insert(expected.len() - 1, &added);
        assert_eq!(kicad::write(&board).board.lines().collect::<Vec<_>>(), expected);
    }
}

#[test]
fn new_nets_layers_and_rules_survive_in_every_version() {
    for version in VERSIONS {
        let mut board = with_rules(sampler(version), |rules| {
            rules.classes.push(NetClass { name: "Fast".into(), clearance: mm(0.3), ..NetClass::default() });
            rules.assignments.insert("a \"b\" (c)\\".into(), "Fast".into());
            (rules.min_track_width, rules.hole_to_hole) = (mm(0.1), mm(0.7));
        });
        board.apply(Edit::SetLayerCount(6)).unwrap();
        board.add(track_on(Layer::inner(4).unwrap(), (2.0, 9.0), (3.0, 9.0), "a \"b\" (c)\\")).unwrap();
        let saved = reread(&board);
        // The depths of the layers follow from their number.
        let rules = Rules { stackup: board.rules().stackup.clone(), ..saved.rules().clone() };
        assert_eq!((saved.layers(), &rules), (board.layers(), board.rules()), "version {version}");
        assert!(saved.tracks().map(|it| it.1).eq(board.tracks().map(|it| it.1)));
    }
}

#[test]
fn a_moved_footprint_keeps_what_the_model_does_not_know() {
    for version in VERSIONS {
        let mut board = sampler(version);
        let id = board.footprint("R1").unwrap().0;
        board
            .apply(Edit::Place(id, Placement { at: at((24.0, 8.0)), angle: 30.0, side: Side::Back }))
            .unwrap();
        assert_eq!(reread(&board).item(id), board.item(id), "version {version}");
        let count = |text: &str| ["B.Fab", "tstamp", "uuid"].map(|word| text.matches(word).count());
        let [labels, stamps, uuids] = count(&sampler_text(version));
        assert_eq!(count(&kicad::write(&board).board), [labels + 1, stamps, uuids]);
    }
}

#[test]
fn saving_replaces_the_file_whole_and_leaves_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.kicad_pcb");
    let link = folder.path().join("old");
    std::fs::write(&path, "old").unwrap();
    std::fs::hard_link(&path, &link).unwrap();
    kicad::save(&sampler(7), &path).unwrap();
    assert_eq!(kicad::load(&path).unwrap(), sampler(7));
    assert_eq!(std::fs::read_to_string(link).unwrap(), "old", "the file was written in place");
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}

#[cfg(unix)]
#[test]
fn saving_to_a_symbolic_link_replaces_what_it_points_at() {
    let folder = tempfile::tempdir().unwrap();
    let [real, link] = ["real.kicad_pcb", "link.kicad_pcb"].map(|name| folder.path().join(name));
    std::fs::write(&real, "old").unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    kicad::save(&sampler(7), &link).unwrap();
    assert!(link.is_symlink() && std::fs::read_to_string(real).unwrap().starts_with("(kicad_pcb"));
}
