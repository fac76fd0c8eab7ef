"""Fit real models to targets, and check the results in onnxruntime and in the real runtimes.

    python -m benchmarks.fit_target zoo MODEL... [--targets T...] [--probe]
    python -m benchmarks.fit_target runtimes ZOO OPTIMIZED_MINILM

`zoo` fits each model to each target, with --dequantize if nothing else makes it loadable, and
with fixed dimensions if the report asks for them. `runtimes` needs TensorRT for RTX and QNN.
OPTIMIZED_MINILM comes from `python -m onnxruntime.transformers.optimizer --input minilm.onnx
--output FILE --num_heads 12 --hidden_size 384`.
"""

import argparse
from pathlib import Path

import numpy as np

import onnxsmith
from onnxsmith.analysis.comparison import compare_models
from onnxsmith.analysis.running import SampleSet, run_model
from onnxsmith.analysis.targets import assess
from onnxsmith.analysis.targets.probing import probe_target
from onnxsmith.runtime_library import onnxruntime
from onnxsmith.targets import builtin_names, load_target
from onnxsmith.transforms.fitting.fit_target import fit_target
from onnxsmith.transforms.sampling import sample_set
from onnxsmith.transforms.shaping.set_shape import dynamic_dimensions


def sizes_that_run(model):
    inputs = run_model(model).inputs
    places = dynamic_dimensions(model).items()
    return {name: inputs[value].shape[axis] for name, ((value, axis), *_) in places}


def agreement(original, result, samples=None):
    comparison = compare_models(original, result, samples=samples)
    worst = min(each.deviation.sqnr for each in comparison.outputs)
    return comparison.summary + f" SQNR {worst:.1f} dB." * (not comparison.same)


def fit(model, target, sizes):
    """With the options that the first report asks for."""
    options = {"target": target}
    outcome = fit_target.run(model, options)
    text = "\n".join(outcome.report.lines())
    if "--dim" in text:
        options["dim"] = sizes()
    if "--dequantize" in text and outcome.report.failed:
        options["dequantize"] = True
    return (fit_target.run(model, options) if len(options) > 1 else outcome), options


def zoo(arguments):
    for path in arguments.models:
        model = onnxsmith.load(path)
        for target in arguments.targets:
            before = assess(model, target)
            if not before.findings:
                continue
            print(f"{path.stem}, {target}: {before.summary}")
            try:
                outcome, options = fit(model, target, lambda model=model: sizes_that_run(model))
                print(f"  {' '.join(list(options)[1:])} -> {outcome.report.summary}")
                if arguments.probe:
                    found = probe_target(outcome.model, target)
                    reasons = [each.cause.text for each in found.findings[:3]]
                    print(f"  runtime: {found.summary}", *reasons, sep="; ")
                if outcome.model is not model:
                    print(f"  {agreement(model, outcome.model)}", flush=True)
            except onnxsmith.Error as error:
                print(f"  ERROR {error}", flush=True)


def emulated_sqnr(original, result, sample):
    """Of the first output, between QNN's emulation of the NPU and the original on the CPU."""
    import onnxruntime_qnn as qnn

    name, options = qnn.get_ep_name(), onnxruntime.SessionOptions()
    if not any(each.ep_name == name for each in onnxruntime.get_ep_devices()):
        onnxruntime.register_execution_provider_library(name, qnn.get_library_path())
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == name]
    settings = {"backend_path": qnn.get_qnn_htp_path(), "soc_model": "57"}
    options.add_provider_for_devices(devices[:1], settings)
    expected, found = (
        onnxruntime.InferenceSession(model.to_proto().SerializeToString(), each).run(None, sample)[
            0
        ]
        for model, each in ((original, None), (result, options))
    )
    return 10 * np.log10(np.square(expected).sum() / np.square(expected - found).sum())


def runtimes(arguments):
    folder = arguments.zoo

    def show(title, original, result, target, samples, sample=None):
        print(title)
        print(f"  before: {probe_target(original, load_target(target)).summary}")
        found = probe_target(result, load_target(target))
        print(f"  after:  {found.summary}, by {found.origin}")
        print(f"  table:  {assess(result, target).summary}")
        print(f"  {agreement(original, result, samples)}", flush=True)
        if target == "qnn":
            print(f"  emulated: SQNR {emulated_sqnr(original, result, sample):.1f} dB", flush=True)

    sentences = sample_set(samples=folder / "samples/sentence/test")
    fixed = {"batch_size": 1, "sequence_length": 128}
    optimized, plain = onnxsmith.load(arguments.optimized), onnxsmith.load(folder / "minilm.onnx")
    result = fit_target(optimized, target="tensorrt-rtx")
    show("Optimized MiniLM, TensorRT for RTX", optimized, result, "tensorrt-rtx", sentences)
    first = np.load(min((folder / "samples/sentence/test").iterdir()))
    padded = {name: np.pad(x, ((0, 0), (0, 128 - x.shape[1]))) for name, x in first.items()}
    for title, model in (("MiniLM", plain), ("Optimized MiniLM", optimized)):
        result = fit_target(model, target="qnn", dim=fixed)
        show(f"{title}, QNN", model, result, "qnn", SampleSet.seeded(), padded)

    resnet = onnxsmith.load(folder / "resnet50_legacy.onnx")
    photos = sorted((folder / "samples/photo/calibration").iterdir())
    quick = {"samples": [dict(np.load(each)) for each in photos[:8]], "tune": False, "gptq": False}
    others = [
        dict(np.load(each)) for each in sorted((folder / "samples/photo/test").iterdir())[:16]
    ]
    test = sample_set(samples=others)
    usual = onnxsmith.quantize_static(resnet, **quick)
    for target, dim in (("tensorrt-rtx", None), ("qnn", {"batch": 1})):
        result = fit_target(usual, target=target, dim=dim, approximate=True)
        show(f"Int8 ResNet-50, fit-target, {target}", usual, result, target, test, others[0])
        result = onnxsmith.quantize_static(resnet, target=target, **quick)
        result = fit_target(result, target=target, dim=dim)
        show(
            f"ResNet-50, quantize-static --target {target}", resnet, result, target, test, others[0]
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    first = commands.add_parser("zoo")
    first.add_argument("models", nargs="+", type=Path)
    first.add_argument("--targets", nargs="+", default=builtin_names())
    first.add_argument("--probe", action="store_true", help="ask the runtime about each result")
    first.set_defaults(run=zoo)
    second = commands.add_parser("runtimes")
    second.add_argument("zoo", type=Path)
    second.add_argument("optimized", type=Path)
    second.set_defaults(run=runtimes)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
