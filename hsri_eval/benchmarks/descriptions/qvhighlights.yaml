name: qvhighlights
title: QVHighlights
about: Which moments of a vlog or a news video match a query.
source: Get data/highlight_val_release.jsonl, and the link to the videos, from github.com/jayleicn/moment_detr.
citation: |
  @inproceedings{lei2021detecting,
    author = {Lei, Jie and Berg, Tamara L. and Bansal, Mohit},
    title = {Detecting Moments and Highlights in Videos via Natural Language Queries},
    booktitle = {Advances in Neural Information Processing Systems},
    year = {2021}
  }
columns:
  id: qid
  video: vid
  question: query
  spans: relevant_windows
  duration: duration
# A video is named YOUTUBEID_START_END.
excerpt_suffix: '_[\d.]+_[\d.]+'
subtitles: hidden
headline: recall_at_50
overall: pooled
protocol:
  sampling: use SlowFast and CLIP features of every 2 seconds
  input:
    - The benchmark's authors' model ranks spans by confidence; we asked the model to write its times, and told it the video's length.
  other:
    - The benchmark's authors also report mean average precision and highlight detection, which need confidence scores; we report neither.
