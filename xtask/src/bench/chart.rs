//! A run's main ratios as a bar chart.

use std::fmt::Write;

const WIDTH: f64 = 440.0;
const LEFT: f64 = 215.0;
const ROW: f64 = 17.0;
/// Pixels for a factor of two. The scale is logarithmic, and 1× is at `ZERO`.
const OCTAVE: f64 = 42.0;
const ZERO: f64 = LEFT + OCTAVE * 0.75;

/// SVG, with a background of its own so that it reads on a dark page too.
pub(super) fn draw(title: &str, bars: &[(String, f64)]) -> String {
    let bottom = 46.0 + ROW * bars.len() as f64;
    let at = |ratio: f64| ZERO + OCTAVE * ratio.log2();
    let mut svg = String::new();
    macro_rules! tag {
        ($($text:tt)+) => { writeln!(svg, $($text)+).expect("a string takes any text") };
    }
    tag!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{}' \
         font-family='sans-serif' font-size='11'>",
        bottom + 24.0
    );
    tag!("<rect width='100%' height='100%' fill='white'/>");
    tag!("<text x='10' y='19' font-size='13' font-weight='bold'>{title}</text>");
    tag!("<text x='10' y='35' fill='#555'>PyTorch's time over ours; right of 1× is faster</text>");
    for ratio in [1.0, 2.0, 4.0, 8.0] {
        let (x, shade) = (at(ratio), if ratio == 1.0 { "#555" } else { "#e4e4e4" });
        tag!("<path d='M{x} 43V{bottom}' stroke='{shade}'/>");
        tag!("<text x='{x}' y='{}' text-anchor='middle'>{ratio}×</text>", bottom + 14.0);
    }
    for (row, (name, ratio)) in bars.iter().enumerate() {
        let (y, end) = (56.0 + ROW * row as f64, at(*ratio).clamp(LEFT, WIDTH - 40.0));
        let colour = if *ratio < 1.0 { "#d55e00" } else { "#0072b2" };
        tag!("<text x='{}' y='{y}' text-anchor='end'>{name}</text>", LEFT - 4.0);
        tag!("<path d='M{ZERO} {}H{end:.1}' stroke='{colour}' stroke-width='11'/>", y - 4.0);
        tag!("<text x='{:.1}' y='{y}'>{ratio:.2}</text>", end.max(ZERO) + 4.0);
    }
    svg + "</svg>\n"
}
