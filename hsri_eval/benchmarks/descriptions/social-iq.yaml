name: social-iq
title: Social-IQ 2.0
about: Questions about social interactions, asked with each video's transcript.
source: Get siq2/qa/qa_val.json, and the script that downloads videos and transcripts, from github.com/abwilf/Social-IQ-2.0-Challenge.
citation: |
  @misc{wilf2023socialiq,
    author = {Wilf, Alex and Mathur, Leena and Mathew, Sheryl and Ko, Claire and Kebe, Youssouf and Liang, Paul Pu and Morency, Louis-Philippe},
    title = {{Social-IQ} 2.0 Challenge: Benchmarking Multimodal Social Understanding},
    howpublished = {GitHub repository abwilf/Social-IQ-2.0-Challenge},
    year = {2023}
  }
columns:
  id: qid
  video: vid_name
  question: q
  option0: a0
  option1: a1
  option2: a2
  option3: a3
  answer: answer_idx
answers: index from 0
subtitles: shown
overall: pooled
# The challenge scores an option's index, and fixes neither a prompt nor a frame count.
protocol:
  input: ["We gave the model no audio, which the benchmark includes."]
