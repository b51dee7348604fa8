"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..api.arguments import MOST_THREADS

Bundle = Annotated[
    Path, Argument(metavar="BUNDLE", help="Use this bundle, which is a folder that build or export wrote.")
]
RunFolder = Annotated[
    Path, Argument(metavar="RUN", help="Use the model in this run folder, which train or import wrote.")
]
RecipeName = Annotated[
    str,
    Argument(
        metavar="RECIPE",
        help="Train this recipe, or your own TOML file. auto searches for a model; points takes point "
        "clouds; fmcw takes raw ADC frames; doppler makes micro-Doppler spectrograms; sequence "
        "takes time by features; sar, sar-tiny and sar-dsae take SAR chips; echo takes dechirped "
        "echoes; hrrp and hrrp-trees take range profiles; tabular and tabular-trees take feature "
        "tables.",
    ),
]
Data = Annotated[
    Path,
    Option(
        "--data",
        metavar="DATA",
        help="Read labelled data from this folder with a manifest.csv, folder of class folders, array "
        "file or table.",
    ),
]
BundleOut = Annotated[Path, Option("--out", metavar="BUNDLE", help="Write the bundle to this folder.")]
RunOut = Annotated[Path, Option("--out", metavar="RUN", help="Write the trained model to this run folder.")]
Board = Annotated[
    str,
    Option(
        "--board",
        metavar="NAME",
        help="Compile for this board: a profile that `radaredge boards` lists, or a TOML file.",
    ),
]
Seed = Annotated[
    int,
    Option(
        "--seed",
        metavar="N",
        min=0,
        max=2**31 - 1,
        help="Seed training with this number. The same seed gives the same model.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override a setting of the recipe, such as epochs=20. Repeat it for more settings.",
    ),
]
TrainWhere = Annotated[
    list[str] | None,
    Option(
        "--train-where",
        metavar="COLUMN=VALUE",
        help="Train only on the rows whose column has one of these values, as in person=1,2.",
    ),
]
TestWhere = Annotated[
    list[str] | None,
    Option(
        "--test-where",
        metavar="COLUMN=VALUE",
        help="Test on the rows whose column has one of these values, as in person=3.",
    ),
]
Variant = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Run this variant, such as native-int8 or onnx-fp32, in place of the bundle's default.",
    ),
]
Threads = Annotated[
    int, Option("--threads", metavar="N", min=1, max=MOST_THREADS, help="Run inference on this many threads.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Provider = Annotated[
    str,
    Option(
        "--provider",
        metavar="NAME",
        help="Choose ONNX Runtime's execution provider. tensorrt and cuda run onnx-fp32 on a Jetson's GPU.",
    ),
]
SshConfig = Annotated[
    Path | None,
    Option(
        "--ssh-config", metavar="FILE", help="Give ssh this configuration file in place of ~/.ssh/config."
    ),
]
BoardPython = Annotated[
    str, Option("--python", metavar="PROGRAM", help="Use this Python on the board. It must be 3.10 or later.")
]
MaxDrop = Annotated[
    float,
    Option(
        "--max-drop",
        metavar="POINTS",
        help="Let int8 quantization cost at most this many percentage points of balanced validation "
        "accuracy.",
    ),
]
Unknown = Annotated[
    bool,
    Option(
        "--unknown", help='Add open-set rejection, which answers "unknown" for a sample unlike any class.'
    ),
]
Keep = Annotated[
    float,
    Option(
        "--keep",
        metavar="SHARE",
        help="Set the open-set threshold of --unknown so that it accepts this fraction, from 0 to 1, of the "
        "samples of known classes.",
    ),
]
LabelColumn = Annotated[
    str | None,
    Option(
        "--label-column",
        metavar="NAME",
        help="Take the labels from the array of this name, or the column of this name or number.",
    ),
]
TimeLimit = Annotated[
    str | None,
    Option(
        "--time-limit",
        metavar="TIME",
        help="Give the auto recipe this long to find a model, such as 90s or 1h. The default is 10m.",
    ),
]
MaxLatency = Annotated[
    str | None,
    Option(
        "--max-latency",
        metavar="TIME",
        help="Accept only models whose inference takes at most this long for one sample, such as 50us "
        "or 2ms, on this machine or the board of --on.",
    ),
]
TimedOn = Annotated[
    str | None,
    Option(
        "--on",
        metavar="ssh://USER@HOST",
        help="Measure latency on the board at this ssh address, not on this machine.",
    ),
]
Cluster = Annotated[
    str | None,
    Option(
        "--cluster", metavar="ADDRESS", help="Train on the workers of the Dask scheduler at this address."
    ),
]
Workers = Annotated[
    int | None,
    Option(
        "--workers",
        metavar="N",
        min=1,
        max=256,
        help="Train this many models at once on this machine. The default is one for each core.",
    ),
]
Wheels = Annotated[
    Path | None,
    Option(
        "--wheels",
        metavar="FOLDER",
        help="Take the board's Python wheels from this folder, not from a package index.",
    ),
]
Threshold = Annotated[
    float | None,
    Option(
        "--threshold",
        metavar="P",
        help="Start an event at this class probability, in place of the bundle's detection threshold.",
    ),
]
