# DVC versions the results, and Snakemake decides what has to run: there is one DAG.
stages:
  figures:
    cmd: snakemake --cores all figures
    always_changed: true # Snakemake's keys see more than a list of deps could
    params:
      - params.yaml:
      - config/scales.yaml:
          - ${scale}
    outs: # `persist`, or DVC would delete them before every run
      - results/runs: {persist: true}
      - results/${scale}: {persist: true}

metrics:
  - results/${scale}/metrics.json

plots:
  - results/${scale}/dvc_curves.csv:
      template: config/dvc_curves.json
      x: length
      y: accuracy
