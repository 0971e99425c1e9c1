//! KiCad boards, design-rule checking and routing. Synchronous, in integer nanometres.
//!
//! | To | Use |
//! |---|---|
//! | Build or inspect a board | [`board::Board`], whose items have stable ids |
//! | Change it, and undo that | [`board::Edit`], which serialises; applying one returns its inverse |
//! | Read and write KiCad's files | [`kicad::read`] and [`kicad::write`]; [`kicad::load`] and [`kicad::save`] on disk |
//! | Read a Specctra design and write its session | [`specctra::Design`] |
//! | Check it once | [`drc::check`] |
//! | Keep the check current through edits | [`drc::Checker`] |
//! | Ask whether new copper is legal | [`drc::Checker::conflicts`] |
//! | Waive a violation, or ignore a class | [`board::Edit::Waive`], [`board::Rules::severities`] |
//! | Pour zones | [`drc::Checker::refill`], [`drc::Checker::stale_zones`] |
//! | Route along waypoints | [`route::Path`] |
//! | Route automatically | [`route::autoroute`] |
//! | Draw it | [`render::svg`], [`render::png`]; [`render::html`] for a page to review it in |
//! | Make a board for a test or a benchmark | [`generate::board`], [`generate::panel`] |
//!
//! ```
//! use mcprove_pcb::board::{Board, Edit, Figure, Footprint, Layer, Pad, PadForm, Placement, Track};
//! use mcprove_pcb::drc::Checker;
//! use mcprove_pcb::geometry::{Point, Rect, mm};
//! use mcprove_pcb::kicad;
//!
//! let mut board = Board::new(2)?;
//! let outline = Rect::new(Point::ZERO, Point::mm(20.0, 10.0));
//! board.apply(Edit::SetOutline(Figure::rounded_rect(outline, mm(1.0))))?;
//! for (reference, x) in [("TP1", 5.0), ("TP2", 15.0)] {
//!     let pad = Pad::smd("1", Point::ZERO, PadForm::Circle, Point::mm(1.0, 1.0)).with_net("SIG");
//!     board.add(Footprint::new(reference, vec![pad]).placed(Placement::at(Point::mm(x, 5.0))))?;
//! }
//!
//! let mut checker = Checker::new(board);
//! assert_eq!(checker.report().unconnected.len(), 1);
//!
//! let track = Track::new(Point::mm(5.0, 5.0), Point::mm(15.0, 5.0), mm(0.25), Layer::FRONT, "SIG");
//! assert!(checker.conflicts(&[track.clone().into()])?.is_empty());
//! let undo = checker.apply(Edit::add(track))?;
//! assert_eq!(checker.report().counts().raw, 0);
//!
//! let files = kicad::write(checker.board());
//! assert_eq!(kicad::read(&files.board, Some(&files.project))?.tracks().count(), 1);
//!
//! checker.apply(undo)?;
//! assert_eq!(checker.report().unconnected.len(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A design can be stored as its [`kicad::Original`] and a log of edits, since replaying them gives the
//! same ids. Waivers are part of the board but not of KiCad's files. An edit is refused only if it
//! cannot be represented; whether it makes sense is for the check to say.

pub mod board;
pub mod disk;
pub mod drc;
mod fill;
pub mod generate;
pub mod geometry;
mod glob;
pub mod kicad;
#[doc(hidden)]
pub mod properties;
mod random;
pub mod render;
pub mod route;
mod sets;
pub mod specctra;
