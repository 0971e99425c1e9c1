//! A page with the viewer and a board in it, which needs no other file and no server.

use super::Drawing;
use super::svg::escaped;
use crate::board::Board;
use crate::drc::Report;

/// The ES modules of the viewer that shows a [`Drawing`], by file name. Each imports only earlier ones.
pub const VIEWER_MODULES: [(&str, &str); 3] = [
    ("elements.js", include_str!("elements.js")),
    ("violations.js", include_str!("violations.js")),
    ("viewer.js", include_str!("viewer.js")),
];
/// The style sheet that goes with [`VIEWER_MODULES`].
pub const VIEWER_STYLE: &str = include_str!("viewer.css");

/// A self-contained HTML page in which to review a board and its violations.
pub fn html(title: &str, board: &Board, report: &Report) -> std::io::Result<String> {
    let title = escaped(title);
    // A `<` can only be in a string, and must not be able to end the element.
    let drawing = serde_json::to_string(&Drawing::new(board, report))?.replace('<', "\\u003c");
    // One file can hold only one module, in which the imports are not needed.
    let lines = VIEWER_MODULES.iter().flat_map(|(_, source)| source.split_inclusive('\n'));
    let script: String = lines.filter(|line| !line.starts_with("import ")).collect();
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{VIEWER_STYLE}</style>
<body class="standalone">
<h1>{title}</h1>
<div id="viewer"></div>
<div id="violations"></div>
<script id="drawing" type="application/json">{drawing}</script>
<script type="module">{script}</script>
</body>
</html>
"#
    ))
}
