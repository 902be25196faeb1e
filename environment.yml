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
  - llvmlite>=0.50
  - matplotlib-base>=3.10.5
  - numba>=0.68,<0.69
  - numpy>=2.3.2
  - pandas>=2.3.3
  - pyarrow>=22
  - pyzmq>=27
  - scikit-learn>=1.10
  - scipy>=1.16.1
  - statsmodels>=0.14.5
  # pip adds fslab, and whatever else pyproject.toml names.
  - pip:
      - --editable .[dev]
