name: longvideobench
title: LongVideoBench
about: Questions about long videos, asked with subtitles among the frames.
source: Get lvb_val.json, the videos and the subtitles from huggingface.co/datasets/longvideobench/LongVideoBench.
citation: |
  @article{wu2024longvideobench,
    author = {Wu, Haoning and Li, Dongxu and Chen, Bei and Li, Junnan},
    title = {{LongVideoBench}: A Benchmark for Long-context Interleaved Video-Language Understanding},
    journal = {arXiv preprint arXiv:2407.15754},
    year = {2024}
  }
columns:
  id: id
  video: video_path
  question: question
  options: candidates
  answer: correct_choice
  task: duration_group
  transcript: subtitle_path
  subtitle_offset: starting_timestamp_for_subtitles # It shifts the subtitles. The whole video is shown.
  duration: duration
answers: index from 0
subtitles: interleaved
tasks:
  up_to_15s: {values: 15}
  up_to_60s: {values: 60}
  up_to_600s: {values: 600}
  up_to_3600s: {values: 3600}
breakdowns: {category: question_category, level: level}
optional: [category, level]
# Unknown: its authors' loader has no scorer, so neither this pooling nor their extraction was checked against code.
overall: pooled
protocol:
  sampling: take evenly spaced frames from the first one on, and at most one a second
  subtitles: keep only the subtitles during which a frame was taken
  prompt: give their own instruction
