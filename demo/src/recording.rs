//! The lines of a run as an animated SVG, which GitHub plays in a README.

use std::fmt::Write;

const COLUMNS: usize = 100;
/// In pixels. A monospaced character is about 0.6 of the font's size wide.
const FONT_SIZE: usize = 13;
const LINE_HEIGHT: usize = 16;
const MARGIN: usize = 12;

/// What the demo has shown. The text is the run's own, and the pace is set for reading.
#[derive(Default)]
pub struct Recording(Vec<String>);

impl Recording {
    pub fn add(&mut self, line: &str) {
        self.0.push(line.to_owned());
    }

    /// It plays once and then stands still. A viewer that plays no animation shows every line.
    pub fn svg(&self) -> Result<String, std::fmt::Error> {
        let (mut rows, mut top, mut milliseconds) = (String::new(), MARGIN, 0);
        for line in &self.0 {
            let (class, pause) = match line.chars().next() {
                Some('#') => ("note", 700),
                Some('$') => ("command", 700),
                None => ("output", 600),
                Some(_) => ("output", 60),
            };
            for row in Vec::from_iter(line.chars()).chunks(COLUMNS) {
                let (y, row) = (top + FONT_SIZE, String::from_iter(row));
                let row = row.replace('&', "&amp;").replace('<', "&lt;");
                let style = format!("animation-delay:{milliseconds}ms");
                writeln!(
                    rows,
                    r#"<text x="{MARGIN}" y="{y}" class="{class}" style="{style}">{row}</text>"#
                )?;
                top += LINE_HEIGHT;
            }
            if line.is_empty() {
                top += LINE_HEIGHT / 2;
            }
            milliseconds += pause;
        }
        let width = 2 * MARGIN + COLUMNS * FONT_SIZE * 61 / 100;
        let height = top + MARGIN;
        Ok(format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" xml:space="preserve" width="{width}" height="{height}" viewBox="0 0 {width} {height}">
<title>A run of cargo xtask demo</title>
<style>
text {{ font: {FONT_SIZE}px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; white-space: pre; animation: show 1ms backwards }}
.note {{ fill: #7ee787 }} .command {{ fill: #fff; font-weight: bold }} .output {{ fill: #b1bac4 }}
@keyframes show {{ from {{ opacity: 0 }} }}
@media (prefers-reduced-motion) {{ text {{ animation: none }} }}
</style>
<rect width="100%" height="100%" rx="8" fill="#161b22"/>
{rows}</svg>
"##
        ))
    }
}
