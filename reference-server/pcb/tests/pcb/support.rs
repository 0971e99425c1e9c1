//! Small boards in few words. Lengths are in millimetres.

use std::path::{Path, PathBuf};

use mcprove_pcb::board::{
    Board, Edit, Figure, Footprint, Item, Layer, Pad, PadForm, Placement, Rules, Track, Via,
};
use mcprove_pcb::drc::{self, Checker, Violation, ViolationType};
use mcprove_pcb::geometry::{Nm, Point, Rect, mm};
use mcprove_pcb::kicad;

pub const VERSIONS: [u8; 6] = [5, 6, 7, 8, 9, 10];

pub const NONE: [&str; 0] = [];

pub type Xy = (f64, f64);

pub fn at((x, y): Xy) -> Point {
    Point::mm(x, y)
}

pub fn square(min: Xy, max: Xy) -> Vec<Point> {
    Rect::new(at(min), at(max)).corners().into()
}

/// Four layers, 40 by 30, with KiCad's default rules: 0.2 of clearance and tracks of 0.25.
pub fn board_with<const N: usize>(items: [Item; N]) -> Board {
    let mut board = Board::new(4).unwrap();
    let outline = Figure::rounded_rect(Rect::new(Point::ZERO, at((40.0, 30.0))), 0);
    board.apply(Edit::SetOutline(outline)).unwrap();
    board.apply(items.into_iter().map(Edit::Add).collect()).unwrap();
    board
}

pub fn with_rules(mut board: Board, change: impl FnOnce(&mut Rules)) -> Board {
    let mut rules = board.rules().clone();
    change(&mut rules);
    board.apply(Edit::SetRules(rules.into())).unwrap();
    board
}

pub fn with_custom(board: &Board, rules: &str) -> Board {
    with_rules(board.clone(), |it| it.custom = format!("(version 1)\n{rules}"))
}

pub fn part(reference: &str, place: Xy, pad: Pad) -> Item {
    Footprint::new(reference, vec![pad]).placed(Placement::at(at(place))).into()
}

/// A square of 1 on the front.
pub fn land(net: &str) -> Pad {
    Pad::smd("1", Point::ZERO, PadForm::Rect, at((1.0, 1.0))).with_net(net)
}

pub fn smd(reference: &str, place: Xy, net: &str) -> Item {
    part(reference, place, land(net))
}

/// A disc of 1.6 with a hole of 0.8.
pub fn pin(reference: &str, place: Xy, net: &str) -> Item {
    part(
        reference,
        place,
        Pad::through("1", Point::ZERO, PadForm::Circle, at((1.6, 1.6)), mm(0.8)).with_net(net),
    )
}

/// 0.2 wide.
pub fn track_on(layer: Layer, from: Xy, to: Xy, net: &str) -> Item {
    Track::new(at(from), at(to), mm(0.2), layer, net).into()
}

pub fn track(from: Xy, to: Xy, net: &str) -> Item {
    track_on(Layer::FRONT, from, to, net)
}

/// A disc of 0.8 with a hole of 0.4.
pub fn via(place: Xy, net: &str) -> Via {
    Via::new(at(place), mm(0.8), mm(0.4), net)
}

pub fn found(board: &Board, kind: ViolationType) -> Vec<Violation> {
    drc::check(board).all().filter(|it| it.kind == kind).cloned().collect()
}

/// The types of its violations, leaving aside loose ends.
pub fn faults(board: &Board) -> Vec<&'static str> {
    let names = drc::check(board).violations.into_iter().map(|it| it.kind.name());
    names.filter(|name| !name.ends_with("_dangling")).collect()
}

/// The clearance that new tracks of two nets need, if they would lie side by side here.
pub fn required_gap(checker: &Checker, (x, y): Xy, nets: [&str; 2]) -> Option<Nm> {
    let tracks = [track((x, y), (x + 2.0, y), nets[0]), track((x, y + 0.21), (x + 2.0, y + 0.21), nets[1])];
    let is_between_them = |it: &&Violation| it.subjects.iter().all(|it| it.item >= checker.board().next_id());
    let conflicts = checker.conflicts(&tracks).unwrap();
    conflicts.iter().filter(is_between_them).find(|it| it.kind == ViolationType::Clearance)?.required
}

pub fn is_banned(checker: &Checker, item: impl Into<Item>) -> bool {
    checker.conflicts(&[item.into()]).unwrap().iter().any(|it| it.kind == ViolationType::ItemsNotAllowed)
}

pub fn ids(board: &Board) -> Vec<String> {
    drc::check(board).all().map(|it| it.id.clone()).collect()
}

pub fn sampler_path(version: u8) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../fixtures/boards/sampler_v{version}.kicad_pcb"))
}

pub fn sampler(version: u8) -> Board {
    kicad::load(&sampler_path(version)).unwrap()
}

pub fn sampler_text(version: u8) -> String {
    std::fs::read_to_string(sampler_path(version)).unwrap()
}

/// The sampler with more text at its end.
pub fn sampler_with(version: u8, items: &str) -> Board {
    let text = format!("{}{items}\n)", sampler_text(version).trim_end().strip_suffix(')').unwrap());
    kicad::read(&text, Some(&kicad::write(&sampler(version)).project)).unwrap()
}

pub fn reread(board: &Board) -> Board {
    let written = kicad::write(board);
    kicad::read(&written.board, Some(&written.project)).unwrap()
}

/// The texts of a board, its project and its custom rules, as on disk.
#[derive(Clone)]
pub struct Files([String; 3]);

const EXTENSIONS: [&str; 3] = ["kicad_pcb", "kicad_pro", "kicad_dru"];

impl Files {
    /// One of the small KiCad 9 boards in `fixtures/boards/cases`.
    pub fn case(name: &str) -> Self {
        let path = sampler_path(9).with_file_name("cases").join(name);
        Self(
            EXTENSIONS
                .map(|extension| std::fs::read_to_string(path.with_extension(extension)).unwrap_or_default()),
        )
    }

    /// A KiCad 9 board of 30 by 20 with these items. Its nets 1 to 3 are A, B and GND.
    pub fn with_items(items: &str) -> Self {
        let mut files = Self::case("holes_near");
        files.0[0] = format!("{}{items})", files.0[0].split_once("(via").unwrap().0);
        files
    }

    #[track_caller]
    pub fn replace(mut self, old: &str, new: &str) -> Self {
        let text = self.0.iter_mut().find(|text| text.contains(old)).expect(old);
        *text = text.replacen(old, new, 1);
        self
    }

    pub fn with_error(self, kind: &str) -> Self {
        self.replace(r#""rule_severities": {"#, &format!(r#""rule_severities": {{"{kind}": "error","#))
    }

    pub fn with_custom_rules(mut self, rules: &str) -> Self {
        self.0[2] = format!("(version 1)\n{rules}");
        self
    }

    pub fn load(&self) -> Board {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("board.kicad_pcb");
        for (extension, text) in EXTENSIONS.iter().zip(&self.0) {
            std::fs::write(path.with_extension(extension), text).unwrap();
        }
        kicad::load(&path).unwrap()
    }

    /// The types of its errors once it is open.
    pub fn errors(&self) -> Vec<&'static str> {
        let report = Checker::as_opened(self.load()).unwrap().0.report();
        assert_eq!(report.unapplied, []);
        report.errors().map(|it| it.kind.name()).collect()
    }
}
