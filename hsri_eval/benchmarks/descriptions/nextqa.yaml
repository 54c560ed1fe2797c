name: nextqa
title: NExT-QA
about: Causal, temporal and descriptive questions about everyday videos.
source: Get dataset/nextqa/val.csv, and the link to the videos, from github.com/doc-doc/NExT-QA.
citation: |
  @inproceedings{xiao2021next,
    author = {Xiao, Junbin and Shang, Xindi and Yao, Angela and Chua, Tat-Seng},
    title = {{NExT-QA}: Next Phase of Question-Answering to Explaining Temporal Actions},
    booktitle = {Proceedings of the IEEE/CVF Conference on Computer Vision and Pattern Recognition},
    pages = {9777--9786},
    year = {2021}
  }
columns:
  id: "{video}_{qid}"
  video: video
  question: question
  option0: a0
  option1: a1
  option2: a2
  option3: a3
  option4: a4
  answer: answer
  task: type
answers: index from 0
subtitles: hidden
tasks:
  causal: {values: [CW, CH], meaning: Why or how something happens.}
  temporal: {values: [TN, TP, TC], meaning: "What happens before, after or during something."}
  descriptive: {values: [DC, DL, DO], meaning: "How many, where, and the like."}
breakdowns:
  type:
    column: type
    names: {CW: why, CH: how, TN: before or after, TP: before or after, TC: when, DC: count, DL: location, DO: other}
overall: pooled
# Its authors score an option's index, and publish no prompt. We know of no frame count that they require.
