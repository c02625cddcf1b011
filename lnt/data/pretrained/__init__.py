"""Pretrained sentence encoders: finding one, reading its files, and running it on ONNX Runtime.

The libraries behind them take a while to import, so they are imported only when a text has to be embedded.
"""

import os

# Otherwise ONNX Runtime starts a thread that reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
