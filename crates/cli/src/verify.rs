use std::path::PathBuf;
use std::process::ExitCode;

use litesmith::{Comparison, Model, Result, Verification, VerifyOptions};

use crate::model_args::ModelArgs;
use crate::terminal::{print, report};

/// Run a model and its conversion on the same inputs, and compare them
///
/// Both run on litesmith's own kernels. The exit status is 1 if they differ.
#[derive(clap::Args)]
pub struct Args {
    /// The model that was converted; the flags that choose a part apply to it
    source: PathBuf,
    /// The .tflite
    converted: PathBuf,
    /// An .npz with one array for each input [default: seeded inputs, at two sizes for each open dimension]
    #[arg(long, value_name = "IN.npz")]
    inputs: Option<PathBuf>,
    /// How far a float may be off, as a share of its own magnitude plus its tensor's mean magnitude
    #[arg(long, value_name = "SHARE", default_value_t = VerifyOptions::default().tolerance)]
    tolerance: f64,
    /// The least cosine to the source, for a conversion that was quantized
    #[arg(long, value_name = "C", default_value_t = VerifyOptions::default().min_cosine)]
    min_cosine: f64,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    part: ModelArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut options = VerifyOptions::default();
    (options.inputs, options.tolerance, options.min_cosine) = (args.inputs.clone(), args.tolerance, args.min_cosine);
    let verification = args.part.open(&args.source)?.verify(&Model::open(&args.converted)?, &options)?;
    if args.json {
        print(&verification.to_json())
    } else {
        print_calls(&verification)
    }
    if verification.agrees {
        return Ok(ExitCode::SUCCESS);
    }
    report_difference(&verification);
    Ok(ExitCode::FAILURE)
}

pub fn print_calls(verification: &Verification) {
    for call in &verification.calls {
        let inputs: Vec<String> = call.inputs.iter().map(ToString::to_string).collect();
        print(&format_args!("{}({})", call.signature.escape_debug(), inputs.join(", ")));
        call.outputs
            .iter()
            .for_each(|output| print(&format_args!("  {}: {}", output.name.escape_debug(), verdict(output))));
    }
    if verification.agrees {
        print(if verification.is_quantized {
            &"the models agree, as far as quantization allows"
        } else {
            &"the models agree"
        });
    }
}

fn verdict(output: &Comparison) -> String {
    match &output.problem {
        Some(problem) => format!("DIFFERS: {problem}"),
        None if output.is_random => "not compared, as it depends on a random op".to_owned(),
        None => format!("greatest error {:.2e}, cosine {:.6}", output.max_error, output.cosine),
    }
}

pub fn report_difference(verification: &Verification) {
    report(&"error: the conversion does not compute what its source does");
    if let Some(Comparison { name, problem: Some(problem), .. }) = &verification.first_departure {
        report(&format_args!("  --> the first tensor that departs is `{}`: {problem}", name.escape_debug()));
    }
}
