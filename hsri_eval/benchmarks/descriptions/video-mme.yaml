name: video-mme
title: Video-MME
about: Questions about short, medium and long videos, asked without subtitles.
source: Get videomme/test-00000-of-00001.parquet and the videos from huggingface.co/datasets/lmms-lab/Video-MME.
citation: |
  @article{fu2024videomme,
    author = {Fu, Chaoyou and Dai, Yuhan and Luo, Yongdong and Li, Lei and Ren, Shuhuai and Zhang, Renrui and Wang, Zihan and Zhou, Chenyu and Shen, Yunhang and Zhang, Mengdan and others},
    title = {{Video-MME}: The First-Ever Comprehensive Evaluation Benchmark of Multi-modal {LLMs} in Video Analysis},
    journal = {arXiv preprint arXiv:2405.21075},
    year = {2024}
  }
columns:
  id: question_id
  video: videoID # video_id is a serial number.
  question: question
  options: options
  answer: answer
  task: duration
answers: letter
subtitles: hidden
tasks: [short, medium, long]
breakdowns: {task_type: task_type, domain: domain, sub_category: sub_category}
optional: [domain, sub_category]
overall: pooled
# We know of no frame count that its authors require.
protocol:
  subtitles: keep only the subtitles at the times of the sampled frames
  prompt: publish a prompt
  extraction: read the letter with a script and no model
