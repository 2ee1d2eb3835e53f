extern int answer;
