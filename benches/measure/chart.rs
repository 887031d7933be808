//! Bars of times as SVG. Each group has its own scale, on which its longest bar fills the width.

use std::fmt::Write;

use crate::report::short;

const WIDTH: f64 = 640.;
const LABELS: f64 = 100.;
const LONGEST_BAR: f64 = 420.;
const ROW: f64 = 22.;

pub struct Group {
    pub title: &'static str,
    /// A client and its seconds. The first is the bare one.
    pub bars: Vec<(&'static str, f64)>,
}

pub fn draw(groups: &[Group]) -> String {
    let (mut shapes, mut y) = (String::new(), 0.);
    for Group { title, bars } in groups {
        y += ROW + 8.;
        writeln!(shapes, r#"<text x="12" y="{y}" font-weight="bold">{title}</text>"#).unwrap();
        let longest = bars.iter().map(|bar| bar.1).fold(0., f64::max);
        for (index, (client, seconds)) in bars.iter().enumerate() {
            y += ROW;
            let (top, width) = (y - 13., LONGEST_BAR * seconds / longest);
            let colour = if *client == "settle" { "#1a6fb5" } else { "#a3abb3" };
            let ratio =
                if index == 0 { String::new() } else { format!(" ({}×)", short(seconds / bars[0].1)) };
            let (end, seconds) = (LABELS + width + 6., short(*seconds));
            writeln!(shapes, r#"<text x="12" y="{y}">{client}</text>"#).unwrap();
            writeln!(
                shapes,
                r#"<rect x="{LABELS}" y="{top}" width="{width:.1}" height="17" fill="{colour}"/>"#
            )
            .unwrap();
            writeln!(shapes, r#"<text x="{end:.1}" y="{y}">{seconds} s{ratio}</text>"#).unwrap();
        }
    }
    let height = y + 16.;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" fill="white"/>
{shapes}</svg>
"##
    )
}
