"""What every part needs of the computer that it runs on: errors, facts about it, and safe writing."""

import os

# ONNX Runtime reads this when it is imported, and otherwise stores a device id and sends it to Microsoft.
# Every part of radaredge imports this package, and the processes that it starts inherit the setting.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"
