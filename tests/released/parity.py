# parity.py
import hsri_eval


class Parity(hsri_eval.Benchmark):
    description = "Say whether a number is even"

    def load(self):
        items = [
            hsri_eval.Item(
                id=str(number),
                task="parity",
                group=str(number),
                question=f"Is {number} even or odd?",
                options={"A": "Even", "B": "Odd"},
                gold=("AB"[number % 2],),
            )
            for number in range(20)
        ]
        return hsri_eval.Dataset(items)


class Always(hsri_eval.Model):
    description = "always:TEXT, which gives the same reply to everything"

    def reply(self, request):
        return hsri_eval.Reply(self.name)
