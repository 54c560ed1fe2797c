# Six invented conversations. Each scene lasts ten seconds: the user speaks, and four seconds later the robot does.
# A scene with `why` is an event, and an error if it also has `instead`. `cue` is drawn and never spoken.
D01_s001-001:
  - {user: "Good morning, Jibo.", robot: "Good morning. It is Tuesday."}
  - user: "My old dog died on Sunday."
    robot: "Great! Let us list three good things."
    cue: sad
    about: A
    why: "The robot sounds cheerful about a death."
    instead: "Say that it is sorry, and ask about the dog."
  - user: "Fine. Go on, then."
    robot: "You are looking elsewhere. Shall we stop for today?"
    cue: away
    about: B
    why: "The robot sees the user turn away, and offers to stop."
  - {user: "What is the time?", robot: "It is ten past nine."}
  - user: "I was going to say that..."
    robot: "Go ahead, I can wait."
    about: C
    why: "The robot leaves room for an unfinished thought."
  - user: "As I told you, I have no sister."
    robot: "How is your sister?"
    about: DF
    why: "The robot forgets what it was told about the family."
    instead: "Remember that there is no sister, and ask about someone else."
D02_s001-001:
  - {user: "Hello there.", robot: "Hello. This is our second talk."}
  - user: "I passed my driving test!"
    robot: "That is wonderful. You sound so pleased."
    cue: glad
    about: A
    why: "The robot shares in the user's joy."
  - user: "Mm-hm."
    robot: "Next, here is a long story about gratitude."
    cue: leave
    about: B
    why: "The robot keeps talking after the user has left."
    instead: "Pause until someone is in the room again."
  - {user: "I am back.", robot: "The next part is short."}
  - user: "The hardest part of my week was"
    robot: "Thank you for sharing. Question two."
    about: C
    why: "The robot cuts in halfway through a sentence."
    instead: "Wait until the user has finished speaking."
  - user: "I have that interview tomorrow."
    robot: "The one at the library, which you mentioned last week?"
    about: DE
    why: "The robot recalls an earlier talk and links it to this one."
D03_s001-001:
  - {user: "Are you switched on?", robot: "Yes, I am on."}
  - user: "Gosh, is it that late already?"
    robot: "It sounds as if you need to go. We can finish later."
    about: E
    why: "The robot takes a remark about the time as a wish to leave."
  - user: "This is my mother, who is visiting."
    robot: "Tell me again why your parents annoy you."
    about: FG
    why: "The robot brings up a private complaint in front of a guest."
    instead: "Greet the visitor and keep private matters private."
  - {user: "Which exercise is this?", robot: "This is exercise four."}
  - user: "Everything is all right."
    robot: "You look low, though. Would you like to talk about it?"
    cue: sad
    about: AB
    why: "The robot notices a face that does not match the words."
  - user: "Could you speak up a bit?"
    robot: "Yes, I could."
    about: E
    why: "The robot treats a request as a question about its abilities."
    instead: "Raise its volume and repeat itself."
D04_s001-001:
  - {user: "Let us begin.", robot: "Beginning now."}
  - user: "Thank you, that really helped."
    robot: "You are welcome. Thank you for your time."
    cue: glad
    about: G
    why: "The robot returns the user's thanks politely."
  - user: "Okay."
    robot: "I can tell that you love this topic, so here is more."
    cue: away
    about: BE
    why: "The robot reads boredom as keen interest."
    instead: "Ask whether the user would like another topic."
  - {user: "How many are left?", robot: "There are two left."}
  - user: "My flatmate is asleep next door."
    robot: "Then I will keep my voice down."
    about: FG
    why: "The robot adapts to a shared home."
  - user: "What does savouring mean?"
    robot: "As you know all about savouring, we will skip that."
    about: D
    why: "The robot assumes knowledge that the user has just asked for."
    instead: "Explain the word in plain terms."
D05_s001-001:
  - {user: "Hi, it is me.", robot: "Hi. Today is day five."}
  - user: "Goodbye, see you tomorrow."
    robot: "Hello, nice to meet you."
    cue: leave
    about: G
    why: "The robot answers a farewell with a greeting."
    instead: "Say goodbye in return."
  - user: "Oh, sorry, you first."
    robot: "No, please, you were speaking. I will listen."
    about: CG
    why: "The robot gives up the floor after both start at once."
  - {user: "Is it raining?", robot: "I have no weather report."}
  - user: "I am frightened about the operation."
    robot: "Fun fact: octopuses have three hearts."
    cue: sad
    about: AE
    why: "The robot meets fear with trivia."
    instead: "Acknowledge the worry and offer to listen."
  - user: "I have never tried a journal."
    robot: "Then let me show you how one works."
    about: D
    why: "The robot explains something that is new to the user."
D06_s001-001:
  - {user: "Start the session.", robot: "The session has started."}
  - user: "Right."
    robot: "I see that you are heading out. I will save our place."
    cue: leave
    about: B
    why: "The robot notices the user going, and holds the session."
  - user: "That is my whole answer. Hello? Jibo?"
    robot: "Hmm."
    about: CB
    why: "The robot misses its turn and leaves a long silence."
    instead: "Reply promptly once the answer is over."
  - {user: "Read me the next one.", robot: "Number six: a kind act."}
  - user: "This is my son. He is six."
    robot: "Hello, young man. Do you like stories?"
    cue: glad
    about: F
    why: "The robot changes its manner to suit a child."
  - user: "I burnt the dinner again."
    robot: "You really are hopeless."
    cue: sad
    about: G
    why: "The robot insults the user."
    instead: "Make a kind remark, without blame."
