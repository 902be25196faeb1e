# conda env create -f environment.yml && conda activate fslab && make test ACTIVE=1
name: fslab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - beautifulsoup4
  - dask-core
  - distributed
  - filelock
  - furo
  - hypothesis
  - jinja2
  - jupyterlab
  - make
  - matplotlib-base
  - mypy
  - myst-parser
  - nbval
  - numba
  - numpy
  - openpyxl
  - pandas
  - papermill
  - pip
  - pooch
  - pyarrow
  - pytest
  - pytest-xdist
  - ruff
  - scikit-learn
  - seaborn
  - sphinx
  - statsmodels
  - tqdm
  # pip adds fslab, and the few dependencies that conda-forge lacks or has in older versions.
  - pip:
      - --editable .[test]
