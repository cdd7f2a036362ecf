//! `takt build`

use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;
use takt_semantics::chip::Chip;
use takt_semantics::data::Space;
use takt_semantics::image::Image;

use super::arguments::Build;
use super::output::{deliver, print, report, tell};
use super::validate::{check, describe};
use super::{find_stage, status};
use takt::image_file::Format;
use takt::pipeline::{Plan, compile};
use takt::wording::grouped;
use takt::{frontend, guard};

pub fn build(arguments: &Build) -> Result<ExitCode> {
    let Build { files, output, emit, common, .. } = arguments;
    if arguments.preprocess {
        return preprocess(arguments);
    }
    let format = output.as_deref().map(|path| {
        Format::of(path)
            .with_context(|| format!("cannot write {}: an image's name must end in .hex, .ihx or .bin", path.display()))
    });
    let format = format.transpose()?;
    let only_emits = emit.is_some() && output.is_none() && !arguments.validate && !common.json;
    let until = emit.as_ref().filter(|_| only_emits);
    let plan = Plan { keep_stages: emit.is_some() || arguments.validate, until, tamper: None };
    let compilation = compile(&common.request(files), &common.options(), plan);
    report(&compilation.messages(), &compilation.sources);

    let index = emit.as_ref().map(|name| find_stage(&compilation, name)).transpose()?.flatten();
    let emitted = index.and_then(|index| compilation.products.stages[index].program.as_ref());
    let emitted = emitted.map(|program| guard::with_deep_stack(|| program.to_string()));
    if let Some(text) = emitted.as_ref().filter(|_| !common.json) {
        print(text)?;
    }
    if only_emits {
        return Ok(status(compilation.failure.is_none()));
    }

    let validation = arguments.validate.then(|| check(&compilation, &compilation.products.stages, common));
    let is_valid = validation.as_ref().is_none_or(|validation| validation.is_ok());
    let Some(image) = compilation.image().filter(|_| is_valid) else { return Ok(ExitCode::FAILURE) };
    if let Some(format) = format {
        deliver(output.as_deref(), &format.encode(&image.flash), files)?;
    }

    if common.json {
        let mut object = json!({
            "flash_bytes": image.flash.len(),
            "ram_bytes": ram_bytes(image, Space::Data) + ram_bytes(image, Space::External),
            "external_ram_bytes": ram_bytes(image, Space::External),
            "level": compilation.options.level.flag(),
        });
        if let Some(validation) = &validation {
            object["validation"] = describe(validation);
        }
        if let Some(text) = emitted {
            object["emitted"] = json!(text);
        }
        common.print_object(object)?;
    } else {
        let agreement = validation.map(|validation| validation.summary(|cycles| common.show_cycles(cycles)) + "\n");
        let summary = usage(image, &common.mcu) + &agreement.unwrap_or_default();
        if emitted.is_some() { tell(&summary) } else { print(summary)? }
    }
    Ok(ExitCode::SUCCESS)
}

fn preprocess(Build { files, output, common, .. }: &Build) -> Result<ExitCode> {
    let request = common.request(files);
    let preprocessed = guard::with_deep_stack(|| frontend::preprocess(&request, &common.mcu));
    report(&preprocessed.diagnostics, &preprocessed.sources);
    let Some(text) = preprocessed.text else { return Ok(ExitCode::FAILURE) };
    deliver(output.as_deref(), &text, files).map(|()| ExitCode::SUCCESS)
}

fn ram_bytes(image: &Image, space: Space) -> usize {
    image.static_ram.iter().filter(|(within, _)| *within == space).map(|(_, range)| range.len()).sum()
}

/// A line for each of the chip's memories.
fn usage(image: &Image, chip: &Chip) -> String {
    let memories = [
        ("flash", image.flash.len(), chip.flash_bytes as usize),
        (if chip.external_bytes == 0 { "RAM" } else { "internal RAM" }, ram_bytes(image, Space::Data), chip.ram.len()),
        ("external RAM", ram_bytes(image, Space::External), chip.external_bytes as usize),
    ];
    let memories = memories.into_iter().filter(|&(.., available)| available > 0);
    let width = memories.clone().map(|(name, ..)| name.len()).max().unwrap_or(0);
    let line = |(name, used, available): (&str, usize, usize)| {
        let share = 100.0 * used as f64 / available as f64;
        format!("{name:<width$} {:>7} of {:>6} bytes {share:>5.1}%\n", grouped(used as u64), grouped(available as u64))
    };
    memories.map(line).collect()
}
