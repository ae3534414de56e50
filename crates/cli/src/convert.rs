use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::error::ErrorKind;
use litesmith::{Conversion, ExportFormat, Model, Result, SignatureInfo, Target, VerifyOptions};

use crate::model_args::ModelArgs;
use crate::quantize_args::QuantizeArgs;
use crate::target_args::TargetArgs;
use crate::task_args::TaskArgs;
use crate::terminal::{Progress, print, report, scaled, show_progress};
use crate::verify;

/// Convert a model to a .tflite that computes the same thing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A SavedModel folder, a GraphDef (.pb, .pbtxt), a .meta beside its checkpoint, a StableHLO artifact, a file from
    /// jax.export, an ONNX model, a .keras or .h5, a .tflite, or MLIR text
    model: PathBuf,
    /// The file to write: a .tflite, or by its ending source for TFLite Micro (.cc), text (.mlir) or a GraphDef (.pb, .pbtxt)
    #[arg(short = 'o', value_name = "OUT")]
    out: PathBuf,
    /// Write a folder of this kind instead
    #[arg(long, value_name = "saved-model")]
    to: Option<Folder>,
    /// Show how long each stage took
    #[arg(long)]
    timings: bool,
    /// Say why each fusion that came close was declined
    #[arg(long)]
    explain: bool,
    /// Run the source and the result on seeded or calibration inputs, and write the result only if they agree
    #[arg(long)]
    verify: bool,
    /// Save the precision that each op got as a recipe, so that a later build needs no search
    #[arg(long, value_name = "FILE.toml", help_heading = "Quantization", requires = "quantize")]
    write_recipe: Option<PathBuf>,
    #[command(flatten)]
    quantize: QuantizeArgs,
    #[command(flatten)]
    part: ModelArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    task: TaskArgs,
}

const EXAMPLES: &str = "\
Examples:
  litesmith convert saved_model/ -o model.tflite
  litesmith convert saved_model/ --signature encode --input tokens=1x128 -o encoder.tflite
  litesmith convert frozen.pb --input image=1x224x224x3 --set is_training=false --output logits -o model.tflite
  litesmith convert model.onnx --to saved-model -o saved_model/";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Folder {
    SavedModel,
}

/// What is written.
enum Kind {
    LiteRt,
    Firmware,
    Text,
    TensorFlow(ExportFormat),
}

impl Args {
    fn kind(&self) -> Kind {
        let ending = self.out.extension().unwrap_or_default().to_ascii_lowercase();
        match (self.to, ending.to_str()) {
            (Some(Folder::SavedModel), _) => Kind::TensorFlow(ExportFormat::SavedModel),
            (None, Some("cc" | "cpp")) => Kind::Firmware,
            (None, Some("mlir")) => Kind::Text,
            _ => ExportFormat::of_path(&self.out).map_or(Kind::LiteRt, Kind::TensorFlow),
        }
    }

    /// Exits if a flag is given that would have no effect on an output of another kind.
    fn refuse_litert_flags(&self) {
        let are_idle = self.quantize.options() == Default::default() && self.task.options() == Default::default();
        if self.verify || self.target.is_given() || !are_idle {
            let message = "`--verify` and the flags for targets, quantization and tasks apply only to a .tflite\n";
            clap::Error::raw(ErrorKind::ArgumentConflict, message).exit();
        }
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    match args.kind() {
        Kind::LiteRt => return to_litert(args, Target::Litert, write_model),
        Kind::Firmware => return to_litert(args, Target::Micro, write_source),
        Kind::Text => to_text(args)?,
        Kind::TensorFlow(format) => to_tensorflow(args, format)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn to_text(args: &Args) -> Result<()> {
    args.refuse_litert_flags();
    args.part.open(&args.model)?.write_text(&args.out)?;
    print(&format_args!("wrote {}", args.out.display()));
    Ok(())
}

fn to_tensorflow(args: &Args, format: ExportFormat) -> Result<()> {
    args.refuse_litert_flags();
    let export = args.part.open(&args.model)?.export(format)?;
    export.messages().iter().for_each(|message| report(message));
    export.write(&args.out)?;
    print(&format_args!("wrote {}", args.out.display()));
    for signature in export.signatures() {
        print(&format_args!("signature {}", signature.key.escape_debug()));
        for (side, ports) in [("input ", &signature.inputs), ("output", &signature.outputs)] {
            ports.iter().for_each(|(port, tensor)| print(&format_args!("  {side} {port}, the tensor {tensor}")));
        }
    }
    export.initializer().iter().for_each(|node| print(&format_args!("run the node `{node}` once, before the rest")));
    Ok(())
}

/// `write` gives the first line of the summary.
fn to_litert(args: &Args, usual_target: Target, write: fn(&Conversion, &Path) -> Result<String>) -> Result<ExitCode> {
    if !args.verify && args.quantize.options() == Default::default() {
        limit_threads();
    }
    let model = args.part.open(&args.model)?;
    let mut options = args.target.options_or(usual_target);
    (options.explain, options.quantize, options.task) = (args.explain, args.quantize.options(), args.task.options());
    show_progress(&mut options);
    let conversion = model.convert(&options)?;
    conversion.messages().iter().for_each(|message| report(message));
    if args.verify && !agrees(&model, &conversion)? {
        return Ok(ExitCode::FAILURE);
    }

    let start = Instant::now();
    let written = write(&conversion, &args.out)?;
    if args.timings {
        report_timings(&conversion, start.elapsed());
    }
    print(&written);
    conversion.companion_files(&args.out).iter().for_each(|path| print(&format_args!("wrote {}", path.display())));
    print_signatures(conversion.signatures());
    print(&operator_list(conversion.operators()));
    if let Some(quantization) = conversion.quantization() {
        print(quantization);
        args.write_recipe.iter().try_for_each(|path| quantization.write_recipe(path))?;
    }
    // Taking a large graph apart would only delay the exit.
    std::mem::forget((model, conversion));
    Ok(ExitCode::SUCCESS)
}

/// Copying weights waits for the file system, and each further thread only adds megabytes of memory.
fn limit_threads() {
    const ENOUGH: usize = 8;
    let has_more = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > ENOUGH);
    if has_more && std::env::var_os("RAYON_NUM_THREADS").is_none() {
        // This fails only if the threads have started already.
        rayon::ThreadPoolBuilder::new().num_threads(ENOUGH).build_global().ok();
    }
}

fn write_model(conversion: &Conversion, path: &Path) -> Result<String> {
    let progress = Progress::of_bytes("writing", conversion.size());
    conversion.write_with_progress(path, &|bytes| progress.advance(bytes))?;
    let (size, runtime) = (scaled(conversion.size(), "B"), conversion.min_runtime());
    Ok(format!("wrote {}: {size}, for LiteRT {runtime} and later", path.display()))
}

fn write_source(conversion: &Conversion, path: &Path) -> Result<String> {
    let firmware = conversion.write_firmware(path)?;
    let (size, arena) = (scaled(conversion.size(), "B"), firmware.arena_size);
    let state = if firmware.keeps_state {
        "\nthe model keeps state between calls; the header says how to reset it"
    } else {
        ""
    };
    Ok(format!(
        "wrote {} and {}: {size} of model, and an arena of {arena} bytes{state}",
        path.display(),
        firmware.header.display()
    ))
}

fn agrees(model: &Model, conversion: &Conversion) -> Result<bool> {
    let verification = model.verify_conversion(conversion, &VerifyOptions::default())?;
    verify::print_calls(&verification);
    if !verification.agrees {
        verify::report_difference(&verification);
        report(&"  note: nothing was written");
    }
    Ok(verification.agrees)
}

fn report_timings(conversion: &Conversion, writing: Duration) {
    let stages = [conversion.timings(), &[("write", writing)]].concat();
    let total = ("total", stages.iter().map(|(_, time)| *time).sum());
    for (stage, time) in stages.into_iter().chain([total]) {
        report(&format_args!("{stage:>10} {:9.1} ms", time.as_secs_f64() * 1e3));
    }
}

pub fn print_signatures(signatures: &[SignatureInfo]) {
    for signature in signatures {
        print(&format_args!("signature {}", signature.key.escape_debug()));
        signature.inputs.iter().for_each(|input| print(&format_args!("  input  {input}")));
        signature.outputs.iter().for_each(|output| print(&format_args!("  output {output}")));
    }
}

/// The total, then each kind, the commonest first.
pub fn operator_list(operators: &BTreeMap<String, usize>) -> String {
    let mut counts: Vec<_> = operators.iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(**count));
    let kinds: Vec<String> = counts.iter().map(|(name, count)| format!("{count} {}", name.escape_debug())).collect();
    match operators.values().sum::<usize>() {
        0 => "no operators".to_owned(),
        1 => format!("1 operator: {}", kinds.join(", ")),
        total => format!("{total} operators: {}", kinds.join(", ")),
    }
}
