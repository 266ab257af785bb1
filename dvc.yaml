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
  - arithmetic:
      x: length
      y_label: main task's exact match
      y:
        results/${scale}/curves.csv: [3a, 3b, 3c, 3d, 8a]
  - strings:
      x: length
      y_label: main task's exact match
      y:
        results/${scale}/curves.csv: [4a, 4b, 4c, 4d, 8b]
  - mazes:
      x: length
      y_label: main task's exact match
      y:
        results/${scale}/curves.csv: ["6", 6_alone, "7", 7_alone]
