use std::path::PathBuf;
use std::process::ExitCode;

use litesmith::{Inspection, Result, Target};

use crate::convert::{operator_list, print_signatures};
use crate::model_args::ModelArgs;
use crate::target_args::DeviceArgs;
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
    /// Also write one self-contained page with the graph, in which the pieces for a device have their colours
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    part: ModelArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (model, options) = (args.part.open(&args.model)?, args.device.options());
    if options.device_ops.is_some() && args.html.is_none() {
        report(&"warning: `--device-ops` only colours the page of `--html`; `litesmith partition` lists the pieces");
    }
    let mut inspection = model.inspect(&options.convert)?;
    if let Some(path) = &args.html {
        if options.device_ops.is_some() {
            inspection.draw_pieces(&model.partition(&options)?)?;
        } else if options.convert.target != Target::Litert {
            // What stands in the way of a target is among the problems already.
            model.partition(&options).iter().try_for_each(|partition| inspection.draw_pieces(partition))?;
        }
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
    inspection.task.iter().for_each(|task| print(task));
    print(&operator_list(&inspection.operators));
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
