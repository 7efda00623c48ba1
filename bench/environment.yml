# The peers and the tools of the benchmark. `run` creates this environment.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch=2.14.*=cpu*  # MKL on x86-64. On Zen 5, try the OpenBLAS build too: pytorch=2.13.*=cpu_generic*, python=3.12
  - onednn=3.13
  - pip
  - pip:
      - ctranslate2==4.9.*
      - gguf==0.19.*
      - kornia==0.10.*
      - llama-cpp-python==0.3.38  # compiles llama.cpp for this processor, which takes some minutes
      - matplotlib==3.11.*
      - onnx==1.24.*
      - onnxruntime==1.32.*
      - openvino==2026.5.*
      - safetensors==0.8.*
      - sentence-transformers==6.3.*
      - sentencepiece==0.2.*
      - transformers==5.27.*
