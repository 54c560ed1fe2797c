name: mlvu
title: MLVU
about: Seven multiple-choice tasks about long videos, scored as their mean (M-Avg).
source: Get the folders json and video from huggingface.co/datasets/MLVU/MVLU, and pass json as --data.
citation: |
  @article{zhou2024mlvu,
    author = {Zhou, Junjie and Shu, Yan and Zhao, Bo and Wu, Boya and Xiao, Shitao and Yang, Xi and Xiong, Yongping and Zhang, Bo and Huang, Tiejun and Liu, Zheng},
    title = {{MLVU}: A Comprehensive Benchmark for Multi-Task Long Video Understanding},
    journal = {arXiv preprint arXiv:2406.04264},
    year = {2024}
  }
files: "[1-7]_*.json" # The other two tasks are written, and have a score of their own.
columns:
  id: "{question_type}_{_row}"
  video: video
  question: question
  options: candidates
  answer: answer
  task: question_type
answers: text
subtitles: hidden
flat_footage: true
tasks:
  plotQA: {folder: 1_plotQA}
  needle: {folder: 2_needle, values: [findNeedle, needle]}
  ego: {folder: 3_ego}
  count: {folder: 4_count}
  order: {folder: 5_order}
  anomaly_reco: {folder: 6_anomaly_reco}
  topic_reasoning: {folder: 7_topic_reasoning}
overall: mean of tasks
# Its leaderboard lets each model have its own number of frames.
protocol:
  prompt: give their own instruction
  extraction: take the letter before a reply's first closing bracket
