//! Where a sliding window reads.

use std::ops::Range;

/// How a window moves along one spatial axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    pub input: usize,
    pub output: usize,
    pub window: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The cells of padding before the input.
    pub before: usize,
}

impl Axis {
    /// An axis that a tensor does not have.
    pub const ABSENT: Axis = Axis { input: 1, output: 1, window: 1, stride: 1, dilation: 1, before: 0 };

    /// The cells of the window that fall on the input, and not on padding.
    pub(crate) fn cells(&self, position: usize) -> Range<usize> {
        let start = position * self.stride;
        if start >= self.before && start + (self.window - 1) * self.dilation < self.before + self.input {
            return 0..self.window;
        }
        let first_at = |edge: usize| edge.saturating_sub(start).div_ceil(self.dilation).min(self.window);
        first_at(self.before)..first_at(self.before + self.input)
    }

    /// Where in the input one of those cells falls.
    pub(crate) fn source(&self, position: usize, cell: usize) -> usize {
        position * self.stride + cell * self.dilation - self.before
    }
}

/// How a window moves over a batch of channels-last volumes. A picture is a volume whose first axis is absent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    pub batch: usize,
    pub axes: [Axis; 3],
}

/// A cell of the window, and the input pixel under it. Both are counted in row-major order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tap {
    pub cell: usize,
    pub pixel: usize,
}

impl Geometry {
    pub fn cell_count(&self) -> usize {
        self.axes.iter().map(|axis| axis.window).product()
    }

    pub fn input_pixels(&self) -> usize {
        self.batch * self.axes.iter().map(|axis| axis.input).product::<usize>()
    }

    pub fn output_pixels(&self) -> usize {
        self.batch * self.axes.iter().map(|axis| axis.output).product::<usize>()
    }

    /// Replaces `lines` with the start of each line of the window that falls on the input, for one line of output.
    pub(crate) fn lines(&self, line: usize, lines: &mut Vec<Tap>) {
        let [depth, height, width] = &self.axes;
        let (plane, y) = (line / height.output, line % height.output);
        let (image, z) = (plane / depth.output, plane % depth.output);
        lines.clear();
        for i in depth.cells(z) {
            for j in height.cells(y) {
                let source = (image * depth.input + depth.source(z, i)) * height.input + height.source(y, j);
                lines.push(Tap { cell: (i * height.window + j) * width.window, pixel: source * width.input });
            }
        }
    }

    /// Replaces `taps` with those of position `x` along `lines`.
    pub(crate) fn taps_along(&self, lines: &[Tap], x: usize, taps: &mut Vec<Tap>) {
        let width = &self.axes[2];
        taps.clear();
        for line in lines {
            taps.extend(width.cells(x).map(|k| Tap { cell: line.cell + k, pixel: line.pixel + width.source(x, k) }));
        }
    }

    /// What one output pixel reads.
    pub fn taps(&self, pixel: usize) -> Vec<Tap> {
        let (mut lines, mut taps) = (Vec::new(), Vec::new());
        self.lines(pixel / self.axes[2].output, &mut lines);
        self.taps_along(&lines, pixel % self.axes[2].output, &mut taps);
        taps
    }
}
