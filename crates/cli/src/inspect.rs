use std::path::PathBuf;
use std::process::ExitCode;

use litesmith::{Inspection, Result};

use crate::convert::{print_operators, print_signatures};
use crate::model_args::ModelArgs;
use crate::target_args::TargetArgs;
use crate::terminal::{print, report, scaled};

/// Show a model's signatures, operators and costs, or draw its graph
///
/// A .tflite is described as it is, and any other model as it would be converted.
#[derive(clap::Args)]
pub struct Args {
    /// A model of any format that `convert` takes
    model: PathBuf,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Also write one self-contained page with the graph
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    part: ModelArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let inspection = args.part.open(&args.model)?.inspect(&args.target.options())?;
    if let Some(path) = &args.html {
        inspection.write_html(path)?;
        report(&format_args!("wrote {}", path.display()));
    }
    if args.json {
        print(&inspection.to_json())
    } else {
        print_text(&inspection)
    }
    Ok(ExitCode::SUCCESS)
}

fn print_text(inspection: &Inspection) {
    print_signatures(&inspection.signatures);
    print_operators(&inspection.operators);
    let caveat = if inspection.has_open_dimensions { ", with each open dimension as 1" } else { "" };
    let rows = [
        ("format", inspection.format.to_owned()),
        ("multiply-adds", scaled(inspection.multiply_adds, "") + caveat),
        ("weights", scaled(inspection.weight_bytes, "B")),
        ("peak activations", scaled(inspection.peak_activation_bytes, "B") + caveat),
        ("oldest runtime", inspection.min_runtime.clone().unwrap_or_else(|| "none, as it does not convert".to_owned())),
    ];
    rows.iter().for_each(|(name, value)| print(&format_args!("{name:17} {value}")));
    inspection.problems.iter().for_each(|problem| print(problem));
}
