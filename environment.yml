# conda env create -f environment.yml && conda activate fslab && make test ACTIVE=1
name: fslab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.14
  - make
  - pip
  # The large compiled libraries, with the bounds of pyproject.toml.
  - llvmlite>=0.45
  - matplotlib-base>=3.9
  - numba>=0.62,<0.69
  - numpy>=2
  - pandas>=2.2.2
  - pyarrow>=17
  - pyzmq>=26
  - scikit-learn>=1.10
  - scipy>=1.13
  - statsmodels>=0.14.2
  # pip adds fslab, and whatever else pyproject.toml names.
  - pip:
      - --editable .[dev]
