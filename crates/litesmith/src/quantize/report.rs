use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use litesmith_formats::Output;
use litesmith_quant::{KeptOp, Report, Sample};

use crate::Result;

/// What a quantization cost. It prints as the command line shows it, with the worst layers and what stayed float.
#[derive(Clone, Debug)]
pub struct QuantizationReport {
    pub(super) report: Report,
    pub(super) weight_bytes: u64,
    /// Some of the calibration data. Made-up inputs would fall outside the ranges.
    pub(crate) samples: Vec<Sample>,
}

impl QuantizationReport {
    /// The least mean cosine of an output to the float model's, on calibration samples. `None` without samples.
    pub fn cosine(&self) -> Option<f64> {
        self.report.outputs.iter().map(|output| output.cosine).reduce(f64::min)
    }

    /// The share of the multiply-adds that run on calibrated integers.
    pub fn integer_share(&self) -> f64 {
        self.report.integer_share
    }

    /// Writes a recipe that makes the same choices without a search.
    pub fn write_recipe(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(Output::write(path.as_ref(), self.report.recipe.as_bytes())?)
    }

    /// One paragraph for each precision and reason, with the most harmful ops by name.
    fn write_kept(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const NAMED: usize = 5;
        let mut groups: BTreeMap<(&str, &str), Vec<&KeptOp>> = BTreeMap::new();
        self.report.kept.iter().for_each(|op| groups.entry((op.precision.name(), op.reason)).or_default().push(op));
        for ((precision, reason), mut ops) in groups {
            ops.sort_by(|a, b| b.harm.unwrap_or(0.0).total_cmp(&a.harm.unwrap_or(0.0)));
            write!(
                f,
                "\n  kept {precision}, as {reason}: {} {}",
                ops.len(),
                if ops.len() == 1 { "op" } else { "ops" }
            )?;
            for op in ops.iter().take(NAMED) {
                write!(f, "\n    {} {}", op.operator, op.name.escape_debug())?;
                op.harm.map_or(Ok(()), |harm| write!(f, " (alone it costs {harm:.1e} of the cosine)"))?;
            }
            if ops.len() > NAMED {
                write!(f, "\n    and {} more", ops.len() - NAMED)?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for QuantizationReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let report = &self.report;
        let size = 100.0 * self.weight_bytes as f64 / report.float_weight_bytes.max(1) as f64;
        let share = 100.0 * report.integer_share;
        write!(
            f,
            "quantized: the weights take {size:.0}% of their room, and {share:.0}% of the multiply-adds are calibrated"
        )?;
        let has_one_signature = report.outputs.iter().all(|output| output.signature == report.outputs[0].signature);
        for output in &report.outputs {
            let name =
                if has_one_signature { output.name.clone() } else { format!("{}/{}", output.signature, output.name) };
            let (cosine, error) = (output.cosine, 100.0 * output.relative_error);
            write!(
                f,
                "\n  output {}: cosine {cosine:.5}, error {error:.2}%, on {} samples",
                name.escape_debug(),
                report.samples
            )?;
        }
        if !report.worst_layers.is_empty() {
            write!(f, "\n  worst layers, each by itself:")?;
        }
        for layer in &report.worst_layers {
            write!(
                f,
                "\n    {} {}: error {:.2}%",
                layer.operator,
                layer.name.escape_debug(),
                100.0 * layer.relative_error
            )?;
        }
        self.write_kept(f)
    }
}
