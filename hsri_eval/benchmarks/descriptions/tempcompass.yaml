name: tempcompass
title: TempCompass
about: Action, direction, speed, order and change in short videos; the multiple-choice part.
source: Get questions/multi-choice.json, and the scripts that make the videos, from github.com/llyx97/TempCompass.
citation: |
  @article{liu2024tempcompass,
    author = {Liu, Yuanxin and Li, Shicheng and Liu, Yi and Wang, Yuxiang and Ren, Shuhuai and Li, Lei and Chen, Sishuo and Sun, Xu and Hou, Lu},
    title = {{TempCompass}: Do Video {LLMs} Really Understand Videos?},
    journal = {arXiv preprint arXiv:2403.00476},
    year = {2024}
  }
nested_under: [video_id, dim]
columns:
  id: [id, "{video_id}-{dim}-{_row}"]
  video: video_id
  question: question
  answer: answer
  task: dim
answers: letter
# Reversed, concatenated and spliced videos are made from the same footage, so their questions are not independent.
excerpt_suffix: '_reverse|_concat_\d+|_\d+_\d'
subtitles: hidden
tasks: [action, direction, speed, order, attribute_change]
overall: pooled
# We know of no frame count that its authors require.
protocol:
  prompt: give their own instruction
  extraction: match replies by rule and give the rest to an OpenAI model
  other: [We scored only the multiple-choice format of the benchmark's four.]
