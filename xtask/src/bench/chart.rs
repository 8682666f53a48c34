//! A run's ratios as SVG, with a background of its own so that it reads on a dark page too.

const WIDTH: f64 = 440.0;
const ROW: f64 = 17.0;

/// Rows under a title, on a logarithmic scale of ratios.
struct Chart {
    svg: String,
    /// Where the labels end, and where 1× is.
    left: f64,
    zero: f64,
    /// Pixels for a factor of two.
    octave: f64,
}

impl Chart {
    fn new(title: &str, labels: &[&str], [left, zero, octave]: [f64; 3], marks: &[f64]) -> Self {
        let (mut chart, bottom) =
            (Self { svg: String::new(), left, zero, octave }, 46.0 + ROW * labels.len() as f64);
        let height = bottom + 24.0;
        chart.tag(format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
             font-family='sans-serif' font-size='11'>\n\
             <rect width='100%' height='100%' fill='white'/>\n\
             <text x='10' y='19' font-size='13' font-weight='bold'>{title}</text>\n\
             <text x='10' y='35' fill='#555'>PyTorch's time over ours; right of 1× is faster</text>"
        ));
        for &ratio in marks {
            let (x, shade) = (chart.x(ratio), if ratio == 1.0 { "#555" } else { "#e4e4e4" });
            chart.tag(format!("<path d='M{x} 43V{bottom}' stroke='{shade}'/>"));
            let y = bottom + 14.0;
            chart.tag(format!("<text x='{x}' y='{y}' text-anchor='middle'>{ratio}×</text>"));
        }
        for (row, label) in labels.iter().enumerate() {
            let (x, y) = (left - 4.0, baseline(row));
            chart.tag(format!("<text x='{x}' y='{y}' text-anchor='end'>{label}</text>"));
        }
        chart
    }

    fn x(&self, ratio: f64) -> f64 {
        (self.zero + self.octave * ratio.log2()).clamp(self.left, WIDTH - 40.0)
    }

    fn tag(&mut self, tag: String) {
        self.svg += &(tag + "\n");
    }

    fn finish(self) -> String {
        self.svg + "</svg>\n"
    }
}

fn baseline(row: usize) -> f64 {
    56.0 + ROW * row as f64
}

fn colour(ratio: f64) -> &'static str {
    if ratio < 1.0 { "#d55e00" } else { "#0072b2" }
}

/// A bar for each ratio.
pub(super) fn draw(title: &str, bars: &[(String, f64)]) -> String {
    let labels = Vec::from_iter(bars.iter().map(|(name, _)| &**name));
    let mut chart = Chart::new(title, &labels, [215.0, 246.5, 42.0], &[1.0, 2.0, 4.0, 8.0]);
    for (row, &(_, ratio)) in bars.iter().enumerate() {
        let (y, zero, end, colour) = (baseline(row), chart.zero, chart.x(ratio), colour(ratio));
        let (middle, after) = (y - 4.0, end.max(zero) + 4.0);
        chart.tag(format!(
            "<path d='M{zero} {middle}H{end:.1}' stroke='{colour}' stroke-width='11'/>"
        ));
        chart.tag(format!("<text x='{after:.1}' y='{y}'>{ratio:.2}</text>"));
    }
    chart.finish()
}

/// A dot for each ratio, and a row for each run of them that has one name.
pub(super) fn spread(title: &str, dots: &[(&str, f64)]) -> String {
    let rows = Vec::from_iter(dots.chunk_by(|a, b| a.0 == b.0));
    let labels = Vec::from_iter(rows.iter().map(|row| row[0].0));
    let marks = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0];
    let mut chart = Chart::new(title, &labels, [76.0, 184.0, 48.0], &marks);
    for (row, dots) in rows.into_iter().enumerate() {
        for &(_, ratio) in dots {
            let (x, y, colour) = (chart.x(ratio), baseline(row) - 4.0, colour(ratio));
            chart.tag(format!("<circle cx='{x:.1}' cy='{y}' r='3' fill='{colour}' opacity='.6'/>"));
        }
    }
    chart.finish()
}
