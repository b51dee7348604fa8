"""Models from ONNX, TFLite, torch, scikit-learn, XGBoost and LightGBM, into the graph."""
