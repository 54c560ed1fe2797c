name: mmvu
title: MMVU
about: Expert questions about videos from 27 subjects. Its open questions need --judge.
source: Get the validation questions and the folder videos from huggingface.co/datasets/yale-nlp/MMVU.
citation: |
  @article{zhao2025mmvu,
    author = {Zhao, Yilun and Xie, Lujing and Zhang, Haowei and Gan, Guo and Long, Yitao and Hu, Zhiyuan and Hu, Tongyan and Chen, Weiyuan and Li, Chuhan and Song, Junyang and others},
    title = {{MMVU}: Measuring Expert-Level Multi-Discipline Video Understanding},
    journal = {arXiv preprint arXiv:2501.12380},
    year = {2025}
  }
columns:
  id: id
  video: video
  question: question
  options: choices
  answer: answer
  task: question_type
video_url: https://huggingface.co/datasets/yale-nlp/MMVU/resolve/main/videos/
answers: letter
subtitles: hidden
breakdowns: {subject: metadata.subject}
overall: pooled
# We know of no frame count that its authors require.
protocol:
  prompt: publish a direct prompt and one for reasoning
  extraction: have GPT-4o judge each reply
