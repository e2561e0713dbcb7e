// Compiled code checks for null by faulting, and a stack overflow is a fault too.
public class Recovers {
    static int length(String text) { return text.length(); }
    static int endless(int depth) { return endless(depth + 1) + 1; }

    public static void main(String[] args) {
        for (int i = 0; i < 200_000; i++) {
            try {
                length(i % 50_000 == 49_999 ? null : "text");
            } catch (NullPointerException expected) {
            }
        }
        try {
            endless(0);
        } catch (StackOverflowError expected) {
            Runtime.getRuntime().halt(3);
        }
    }
}
