"""The time of a token, beside llama.cpp and onnxruntime-genai."""
