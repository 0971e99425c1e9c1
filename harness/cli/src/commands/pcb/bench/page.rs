//! The page with a picture of each routed board. It has no script and needs no other file.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcprove_pcb::board::Board;
use mcprove_pcb::{drc, render};

use super::Skipped;
use super::attempt::Attempt;
use super::totals::Totals;

pub(super) fn picture(board: &Board) -> std::io::Result<Vec<u8>> {
    let report = drc::check(board);
    render::png(board, &render::View { report: Some(&report), pixels: 640, ..render::View::default() })
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn elements(tag: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts.into_iter().map(|text| format!("<{tag}>{}</{tag}>", escaped(text.as_ref()))).collect()
}

fn table(columns: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows.map(|cells| format!("<tr>{}</tr>\n", elements("td", cells))).collect();
    format!("<table>\n<tr>{}</tr>\n{rows}</table>\n", elements("th", columns))
}

fn figure(attempt: &Attempt) -> String {
    if attempt.picture.is_empty() {
        return String::new();
    }
    format!(
        "<figure><img src=\"data:image/png;base64,{}\" alt=\"{}\"><figcaption>{}<ul>{}</ul></figcaption></figure>\n",
        STANDARD.encode(&attempt.picture),
        escaped(&format!("{} as {} routed it", attempt.board, attempt.router)),
        escaped(&attempt.router),
        elements("li", attempt.new_errors.iter().take(10)),
    )
}

pub(super) fn html(
    grader: &str,
    attempts: &[Attempt],
    totals: &[Totals],
    failures: &[String],
    skipped: &[Skipped],
) -> String {
    let grader = escaped(grader);
    let summary = table(&Totals::COLUMNS, totals.iter().map(Totals::cells));
    let problems = elements("li", failures)
        + &elements("li", skipped.iter().map(|it| format!("{} was skipped: {}", it.board, it.cause)));
    let mut boards = String::new();
    for attempts in attempts.chunk_by(|a, b| a.board == b.board) {
        boards += &elements("h2", [&attempts[0].board]);
        boards += &table(&Attempt::COLUMNS, attempts.iter().map(Attempt::cells));
        boards.extend(attempts.iter().map(figure));
    }
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Routing benchmark</title>
<style>
:root {{ color-scheme: light dark; font-family: system-ui, sans-serif; }}
body {{ margin: 2rem; }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; }}
th, td {{ padding: 0.3rem 0.7rem; border-bottom: 1px solid #8886; text-align: left; }}
figure {{ display: inline-block; margin: 1rem 1rem 0 0; max-width: 640px; vertical-align: top; }}
img {{ max-width: 100%; }}
</style>
<h1>Routing benchmark</h1>
<p>Graded by {grader}. A clean board is complete and has no new error. In the pictures, rings mark violations and white lines open connections.</p>
{summary}<ul>{problems}</ul>
{boards}</html>
"#
    )
}
