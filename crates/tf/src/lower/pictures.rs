//! Crops, warps, colours, and the resize methods that LiteRT lacks, with the gradients of all resize methods.

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{Dim, Interpolation, Result, bail, ensure, error};
use litesmith_library::Expr;
use litesmith_library::image::{self, Alignment, Kernel, Outside, Taps};

use super::formula::formula;

/// TensorFlow looks bicubic weights up in a table with this many steps to a pixel.
const BICUBIC_STEPS: f64 = 1024.0;

pub(super) const RULES: &[Rule] = &[
    formula!("ResizeBicubic ResizeArea ScaleAndTranslate", |op, [x, size, ref mapping @ ..]| {
        image::resample(x.to_float(), &taps(op, x, [picture_size(x)?, pair(size)?], mapping)?)
    }),
    formula!("ResizeBilinearGrad ResizeBicubicGrad ScaleAndTranslateGrad", |op, [dy, x, ref mapping @ ..]| {
        image::resample_gradient(dy, &taps(op, dy, [picture_size(x)?, picture_size(dy)?], mapping)?)
    }),
    formula!("ResizeNearestNeighborGrad", |op, [dy, size]| {
        image::resample_gradient(dy.to_float(), &taps(op, dy, [pair(size)?, picture_size(dy)?], &[])?)
    }),
    formula!("CropAndResize", |op, [x, boxes, box_pictures, size]| {
        let (method, fill) =
            (interpolation(&op.text_or("method", "bilinear")?)?, op.get_or("extrapolation_value", 0.0)?);
        image::crop_and_resize(x, [boxes, box_pictures], &pair(size)?, method, fill)?
    }),
    formula!("ExtractGlimpseV2", |op, [x, size, offsets]| glimpse(op, x, size, offsets)?).limits("`noise` is `zero`"),
    formula!("ImageProjectiveTransformV2 ImageProjectiveTransformV3", |op, [x, transforms, size, ref fill @ ..]| {
        let fill = fill.first().map_or(x.number(0.0), |fill| fill.cast_like(x));
        let method = interpolation(&op.get::<String>("interpolation")?)?;
        image::warp(x, transforms, &pair(size)?, method, (outside(op)?, fill))?
    }),
    formula!("RGBToHSV", |_, [x]| image::rgb_to_hsv(x)?),
    formula!("HSVToRGB", |_, [x]| image::hsv_to_rgb(x)?),
    formula!("AdjustHue", |_, [x, turn]| image::map_hsv(x, Some(turn), None)?),
    formula!("AdjustSaturation", |_, [x, factor]| image::map_hsv(x, None, Some(factor))?),
    formula!("AdjustContrastv2", |_, [x, factor]| image::adjust_contrast(x, factor)),
];

fn pair(size: Expr) -> Result<[Dim; 2]> {
    Ok(size.unstack_array(0)?.map(Expr::to_size))
}

fn picture_size(x: Expr) -> Result<[Dim; 2]> {
    let [_, height, width, _] = x.dims_array()?;
    Ok([height, width])
}

/// The taps of a resize op or of its gradient, for rows and columns. `mapping` is the scale and the translation.
fn taps<'a>(op: &SourceOp, like: Expr<'a>, [from, to]: [[Dim; 2]; 2], mapping: &[Expr<'a>]) -> Result<[Taps<'a>; 2]> {
    let alignment = match (op.get_or("align_corners", false)?, op.get_or("half_pixel_centers", false)?) {
        (false, false) => Alignment::Start,
        (true, false) => Alignment::Corners,
        (false, true) => Alignment::HalfPixel,
        (true, true) => bail!("`align_corners` and `half_pixel_centers` exclude each other"),
    };
    let along = |axis: usize| -> Result<Taps> {
        let sizes = &[from[axis].clone(), to[axis].clone()];
        ensure!(!sizes.iter().any(|size| size.is(0)), "a picture that is resized cannot be empty");
        let cubic = |slope| Taps::cubic(like, sizes, alignment, Kernel::Cubic(slope), BICUBIC_STEPS);
        Ok(match (op.name.trim_end_matches("Grad"), mapping) {
            ("ResizeNearestNeighbor", []) => Taps::nearest(like, sizes, alignment),
            ("ResizeBilinear", []) => Taps::linear(like, sizes, alignment),
            ("ResizeArea", []) => Taps::area(like, sizes, alignment),
            ("ResizeBicubic", []) if alignment == Alignment::HalfPixel => cubic(-0.5).without_outside(),
            ("ResizeBicubic", []) => cubic(-0.75),
            ("ScaleAndTranslate", &[scale, shift]) => {
                let mapping = [scale, shift].map(|both| both.at(0, axis as i64));
                Taps::filtered(sizes, mapping, kernel(op)?, op.get_or("antialias", true)?)
            }
            _ => bail!("this op has the wrong number of operands"),
        })
    };
    Ok([along(0)?, along(1)?])
}

fn kernel(op: &SourceOp) -> Result<Kernel> {
    Ok(match op.text_or("kernel_type", "lanczos3")?.to_lowercase().as_str() {
        "lanczos1" => Kernel::Lanczos(1.0),
        "lanczos3" => Kernel::Lanczos(3.0),
        "lanczos5" => Kernel::Lanczos(5.0),
        "gaussian" => Kernel::Gaussian,
        "box" => Kernel::Box,
        "triangle" => Kernel::Triangle,
        "keyscubic" => Kernel::Cubic(-0.5),
        "mitchellcubic" => Kernel::Mitchell,
        other => bail!("there is no resize kernel `{other}`"),
    })
}

fn interpolation(name: &str) -> Result<Interpolation> {
    Interpolation::from_name(&name.to_lowercase()).ok_or_else(|| error!("there is no interpolation `{name}`"))
}

fn outside(op: &SourceOp) -> Result<Outside> {
    Ok(match op.text_or("fill_mode", "CONSTANT")?.as_str() {
        "CONSTANT" => Outside::Fill,
        "NEAREST" => Outside::Nearest,
        "REFLECT" => Outside::Reflect,
        "WRAP" => Outside::Wrap,
        other => bail!("there is no fill mode `{other}`"),
    })
}

fn glimpse<'a>(op: &SourceOp, x: Expr<'a>, size: Expr<'a>, offsets: Expr<'a>) -> Result<Expr<'a>> {
    if op.text_or("noise", "uniform")? != "zero" {
        return Err(error!("a glimpse that is filled with random noise is not supported").help("pass `noise='zero'`"));
    }
    let (whole, half_glimpse) = (x.scope().ints(&picture_size(x)?).to_float(), size.to_float() * 0.5);
    let corners = match (op.get_or("normalized", true)?, op.get_or("centered", true)?) {
        (true, true) => offsets * whole * 0.5 + whole * 0.5 - half_glimpse,
        (true, false) => offsets * whole,
        (false, true) => offsets + whole * 0.5,
        (false, false) => offsets,
    };
    image::crop_at(x, corners.to_int(), &pair(size)?)
}
