#!/usr/bin/env bash
# Record the leaderboard's settings with the papers' models, and compare every policy on them. See docs/recordings.md.
#
#   [MODELS="NAME ..."] examples/papers_matrix.sh FOLDER [OPTION OF skipbench record]...
set -euo pipefail
folder=${1:?name a folder for the results}
shift
models=${MODELS:-Qwen/Qwen2.5-7B-Instruct Qwen/Qwen2.5-14B-Instruct mistralai/Mistral-7B-Instruct-v0.3}
settings=(math500/five-role gsm8k/five-role mmlu/five-role mbpp/five-role mbpp/debate-refine mbpp/las)

mkdir -p "$folder"
files=()
outcome=0
for model in $models; do
  for setting in "${settings[@]}"; do
    file=$folder/${setting//\//-}-${model//\//-}.jsonl.gz
    files+=("$file")
    # The caller's options come last, so they win. Old shells may call a plain "$@" unset when there are none.
    skipbench record "${setting%/*}" --workflow "${setting#*/}" --model "$model" -o "$file" \
      --backend vllm:max_model_len=8192 --concurrency 256 --limit 1000 --max-tokens 1024 --logprobs \
      --consult automix --consult prompt-llm --consult las ${1+"$@"} || {
      # A task that always fails, as when it overflows the context, must not keep the other settings from running.
      outcome=$?
      [[ $outcome -eq 4 && -s $file ]] || exit "$outcome"
    }
  done
done
skipbench compare "${files[@]}" --track single --track multi --html "$folder/report.html" --export "$folder/table.md"
exit "$outcome"
